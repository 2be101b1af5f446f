// The page is written before anybody knows where it will be served.
const here = new URL(".", location.href);
here.username = here.password = "";
const url = here.href.replace(/[^\w:/.%[\]-]/g, (c) => "%" + c.charCodeAt(0).toString(16));
for (const line of document.querySelectorAll("pre")) {
  line.textContent = line.textContent.replace("THIS-PAGE/", url);
}

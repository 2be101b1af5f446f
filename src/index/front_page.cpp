#include "index/pages.hpp"

namespace felloe::index {
namespace {

constexpr std::string_view script =
#include "index_page.js.inc"
    ;

/// The script puts the page's own address in its place.
constexpr std::string_view unknown_url = "THIS-PAGE/";

std::string id_of(const Address& address) { return address.channel + "/" + address.backend; }

Markup release(const Listings& wheels, std::string_view url) {
  const Listing& last = wheels.back();
  Markup rows;
  for (const Listing& wheel : wheels) {
    rows += markup("<tr><td>{}</td>{}</tr>\n", wheel.file, gpu_cell(wheel));
  }
  return markup(R"(<pre>{}</pre>
<table>
<tr><th>Wheel (<a href="{}index.html">all versions of {}</a>)</th><th>Has code for</th></tr>
{}</table>
)",
                pip_line(last, url), page_folder(last.address, last.project), last.project, rows);
}

Markup section(const Front& front, const Address& address) {
  const std::string_view url = front.url.empty() ? unknown_url : front.url;
  std::map<std::string, Listings> projects;
  for (const Front::Summary& summary : front.projects) {
    for (const Listing& wheel : summary.wheels) {
      if (wheel.address == address) projects[summary.project].push_back(wheel);
    }
  }
  Markup body;
  for (const Listings& wheels : projects | std::views::values) body += release(wheels, url);
  if (front.is_partial || projects.empty()) {
    body += markup("<p>For any of <a href=\"{}index.html\">its projects</a>:</p>\n<pre>{}</pre>\n",
                   address.folder(),
                   shell_line({"pip", "install", "NAME==VERSION", "--extra-index-url",
                               std::string(url) + address.folder()}));
  }
  return markup(
      "<section id=\"{0}\">\n<h3>{1} <a href=\"{2}index.html\">{2}</a></h3>\n{3}</section>\n",
      id_of(address), backend_title(address.backend), address.folder(), body);
}

Markup channel(const Front& front, const std::string& name) {
  Markup choices;
  Markup sections;
  for (const Address& address : front.addresses) {
    if (address.channel != name) continue;
    choices += markup("<a href=\"#{}\">{}</a>\n", id_of(address), backend_title(address.backend));
    sections += section(front, address);
  }
  return markup("<h2>{}</h2>\n<nav>\n{}</nav>\n{}", name, choices, sections);
}

}  // namespace

std::string front_page(const Front& front) {
  Markup body{
      R"(<p>Choose your version of CUDA or ROCm, and type its line. Where a version of torch is
named, install that first. For uv, put <code>uv</code> in front.</p>
<p class="soft"><code>nvidia-smi</code> shows the newest CUDA that your driver runs, and
<code>nvidia-smi --query-gpu=compute_cap --format=csv</code> your GPU: 9.0 is <code>sm_90</code>.
The driver compiles <code>compute_90</code> for that GPU and for later ones.
For AMD's GPUs, see <code>rocminfo</code>.</p>
)"};
  Strings channels;
  for (const Address& address : front.addresses) add_once(channels, address.channel);
  if (const auto usual = std::ranges::find(channels, usual_channel); usual != channels.end()) {
    std::rotate(channels.begin(), usual, usual + 1);
  }
  for (const std::string& name : channels) body += channel(front, name);
  if (front.url.empty()) body.text += fmt::format("<script>\n{}</script>\n", script);
  return page("Package index", front.revision, body);
}

}  // namespace felloe::index

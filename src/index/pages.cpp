#include "index/pages.hpp"

#include "base/units.hpp"
#include "base/url.hpp"

namespace felloe::index {
namespace {

constexpr std::string_view style =
#include "index_page.css.inc"
    ;

constexpr std::string_view revision_mark = R"(<meta name="felloe:revision" content=")";

/// What follows `start`, up to the next quote.
std::string_view quoted_after(std::string_view text, std::string_view start) {
  const std::size_t at = text.find(start);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find('"'));
}

Markup anchor(const Listing& listing) {
  // uv sends a + as it finds it, and AWS reads that as a space.
  Markup attributes = markup(R"(href="../../../{0}#sha256={1}" data-core-metadata="sha256={2}" )"
                             R"(data-dist-info-metadata="sha256={2}" data-upload-time="{3}")",
                             http::percent_encode(listing.path, "/"), listing.sha256,
                             listing.metadata_sha256, listing.added);
  if (!listing.requires_python.empty()) {
    attributes += markup(R"( data-requires-python="{}")", listing.requires_python);
  }
  if (listing.yanked) attributes += markup(R"( data-yanked="{}")", *listing.yanked);
  return markup("<a {}>{}</a>", attributes, listing.file);
}

Markup row(const Listing& listing) {
  Markup yanked;
  if (listing.yanked) {
    yanked = markup(R"(<p class="yanked">Yanked{}<bdi>{}</bdi></p>)",
                    listing.yanked->empty() ? "" : ": ", *listing.yanked);
  }
  return markup("<tr><td>{}{}</td>{}<td>{}</td><td>{}</td></tr>\n", anchor(listing), yanked,
                gpu_cell(listing), format_size(listing.size),
                listing.added.substr(0, listing.added.find('T')));
}

}  // namespace

std::optional<std::int64_t> revision_of(std::string_view page) {
  return parse_int(quoted_after(page, revision_mark));
}

std::string page(std::string_view title, std::int64_t revision, const Markup& body) {
  return markup(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="pypi:repository-version" content="1.0">
{0}{1}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{2}</title>
<style>
{3}</style>
</head>
<body>
<h1>{2}</h1>
{4}</body>
</html>
)",
                Markup{std::string(revision_mark)}, revision, title, Markup{std::string(style)},
                body)
      .text;
}

Markup gpu_cell(const Listing& listing) {
  if (listing.gpus.empty()) return markup(R"(<td class="soft">no GPU code</td>)");
  Markup names;
  for (const std::string& gpu : listing.gpus) names += markup("<code>{}</code> ", gpu);
  return markup("<td>{}</td>", names);
}

std::string project_page(const Project& project, const Address& address) {
  Markup rows;
  for (const Listing& listing : project.at(address)) rows += row(listing);
  return page(project.name, project.pages.at(address),
              markup(R"(<p class="soft">{}, in the channel {}</p>
<table>
<tr><th>Wheel</th><th>Has code for</th><th>Size</th><th>Added</th></tr>
{}</table>
)",
                     backend_title(address.backend), address.channel, rows));
}

std::string address_page(const Address& address, std::string_view earlier,
                         const Strings& projects) {
  std::vector<std::string_view> known = lines(earlier);
  std::erase_if(known, [](std::string_view line) { return !line.starts_with("<a "); });
  Strings added = collect(projects, [](const std::string& project) {
    return markup(R"(<a href="{0}/">{0}</a><br>)", project).text;
  });
  std::ranges::sort(added);
  std::vector<std::string_view> all;
  std::ranges::set_union(known, std::vector<std::string_view>(added.begin(), added.end()),
                         std::back_inserter(all));
  Markup links;
  for (const std::string_view line : all) links.text.append(line).push_back('\n');
  return page(fmt::format("{}: {}", address.channel, backend_title(address.backend)), 0, links);
}

std::vector<Link> links_on(std::string_view page) {
  std::vector<Link> links;
  for (auto at = page.find("<a "); at != std::string_view::npos; at = page.find("<a ", at + 1)) {
    const std::string_view tag = page.substr(at, page.find('>', at) - at + 1);
    const std::string_view href = quoted_after(tag, R"( href=")");
    links.push_back({std::string(tag), http::percent_decode(href.substr(0, href.find('#'))),
                     std::string(quoted_after(href, "#sha256=")),
                     std::string(quoted_after(tag, R"( data-core-metadata="sha256=)"))});
  }
  return links;
}

}  // namespace felloe::index

#include "actions/compile/requirement_files.hpp"

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/url.hpp"
#include "wheel/installed.hpp"
#include "wheel/requirement.hpp"

namespace felloe::actions {
namespace {

/// A bare name is a project on an index, even if a folder of that name lies here.
bool is_local(std::string_view item) {
  if (contains(item, "://") || item.starts_with('-')) return false;
  return item.starts_with('.') || contains(item, "/") || item.ends_with(".whl") ||
         item.ends_with(".tar.gz");
}

/// `dist/x.whl[test]` without its extras.
std::string without_extras(const std::string& item) {
  return item.ends_with(']') && !link_status(item) ? item.substr(0, item.rfind('[')) : item;
}

bool is_project(const std::string& path) {
  return is_file(path + "/pyproject.toml") || is_file(path + "/setup.py");
}

/// `-r FILE`, `-rFILE` and `--requirement=FILE` as two arguments, and the same for -c, -e and -f.
Strings split_option(std::string_view item) {
  for (const auto& [name, letter] : {std::pair{"--requirement", "-r"},
                                     {"--constraint", "-c"},
                                     {"--editable", "-e"},
                                     {"--find-links", "-f"}}) {
    for (const std::string_view option : {name, letter}) {
      if (!item.starts_with(option)) continue;
      const std::string_view value =
          trim(item.substr(std::min(item.find_first_not_of('=', option.size()), item.size())));
      return value.empty() ? Strings{letter} : Strings{letter, std::string(value)};
    }
  }
  return {std::string(item)};
}

using Visitor = std::function<void(std::string_view option, const fs::path& path)>;

/// Follows lists that include others. pip looks for what -r, -c and -f name in the `folder` of the
/// list that names it, and for all else in `project`.
void visit_paths(const Strings& arguments, const fs::path& folder, const fs::path& project,
                 const Visitor& visit, std::set<std::string>& lists) {
  std::string before;
  for (const std::string& argument : arguments) {
    const std::string option = std::exchange(before, argument);
    const bool names_list = is_one_of(option, {"-r", "-c"});
    if (contains(argument, "+file://")) continue;  // A repository is cloned first.
    const std::size_t url = argument.find("file://");
    const std::string item = url == std::string::npos ? argument : argument.substr(url + 7);
    if (!names_list && option != "-f" && !is_local(item)) continue;
    const bool is_beside = names_list || (option == "-f" && is_folder(folder / item));
    const fs::path path = without_extras(absolute_in(is_beside ? folder : project, item));
    visit(option, path);
    if (!names_list || !is_file(path) || !lists.insert(path).second) continue;
    const std::string text = replace_all(read_text(path), "\\\n", "");
    for (const std::string_view line : lines(text)) {
      visit_paths(split_option(trim(line.substr(0, line.find('#')))), path.parent_path(), project,
                  visit, lists);
    }
  }
}

void visit_paths(const Strings& arguments, const fs::path& project, const Visitor& visit) {
  std::set<std::string> lists;
  visit_paths(arguments, project, project, visit, lists);
}

std::string file_url(const fs::path& path) {
  return "file://" + http::percent_encode(path.native(), "/");
}

/// The spelling in a list of each option that says where packages are.
const std::map<std::string, std::string> index_options{
    {"-f", "-f"},
    {"-i", "--index-url"},
    {"--index-url", "--index-url"},
    {"--default-index", "--index-url"},
    {"--index", "--extra-index-url"},
    {"--extra-index-url", "--extra-index-url"},
    {"--no-index", "--no-index"},
};

/// Each option with its value, if it has one, and each requirement with an empty option.
std::vector<std::pair<std::string, std::string>> paired(const Strings& arguments) {
  std::vector<std::pair<std::string, std::string>> pairs;
  bool awaits_value = false;
  for (const std::string& argument : arguments) {
    if (std::exchange(awaits_value, false)) {
      pairs.back().second = argument;
    } else if (!argument.starts_with('-')) {
      pairs.emplace_back("", argument);
    } else if (const auto parts = split_once(argument, '=')) {
      pairs.emplace_back(parts->first, parts->second);
    } else {
      pairs.emplace_back(argument, "");
      awaits_value = (index_options.contains(argument) && argument != "--no-index") ||
                     is_one_of(argument, {"-r", "-c", "-e", "-C", "--no-binary", "--only-binary",
                                          "--trusted-host", "--index-strategy", "--prerelease"});
    }
  }
  return pairs;
}

/// `folder` is that of the list which has the arguments.
void read_into(Arguments& all, const Strings& arguments, const fs::path& folder,
               std::set<std::string>& lists) {
  for (const auto& [option, value] : paired(arguments)) {
    const fs::path path = absolute_in(folder, value);
    if (option.empty() && !is_local(value.substr(0, value.find_first_of(" ;"))) &&
        (!contains(value, "file://") || contains(value, "+file://"))) {
      all.requirements.push_back(value);
    }
    if (const auto known = index_options.find(option); known != index_options.end()) {
      const bool is_here = option == "-f" && is_folder(path);
      all.index_lines.emplace_back(trim(known->second + " " + (is_here ? file_url(path) : value)));
    }
    if (option != "-r" || !is_file(path) || !lists.insert(path).second) continue;
    const std::string text = replace_all(replace_all(read_text(path), "\r\n", "\n"), "\\\n", "");
    for (const std::string_view whole : lines(text)) {
      std::string line = " " + join(words(whole), " ");
      line = std::string(trim(line.substr(0, std::min(line.find(" #"), line.find(" --hash")))));
      if (line.empty()) continue;
      Strings parts = split_option(line);
      if (parts.size() == 1 && line.starts_with('-')) parts = words(line);
      read_into(all, parts, path.parent_path(), lists);
    }
  }
}

}  // namespace

Strings installer_arguments(const Strings& items, const fs::path& project) {
  Strings all;
  for (std::string item : items) {
    const Strings parts = split_option(item);
    all.insert(all.end(), parts.begin(), parts.end() - 1);
    item = parts.back();
    const bool is_list =
        !all.empty() && (all.back() == "-r" || all.back() == "-c") && !contains(item, "://");
    if (!is_local(item) && !is_list) {
      all.push_back(item);
      continue;
    }
    item = absolute_in(project, item);
    const std::string path = without_extras(item);
    const bool is_searched = !all.empty() && all.back() == "-f";
    const Strings wheels = is_searched || is_project(path) ? Strings() : wheel::wheels_in(path);
    if (wheels.empty()) all.push_back(item);
    for (const std::string& wheel : wheels) all.push_back(wheel + item.substr(path.size()));
  }
  return all;
}

void refuse_projects(const Strings& arguments, const fs::path& project) {
  visit_paths(arguments, project, [](std::string_view option, const fs::path& path) {
    if (option == "-f" || !is_project(path)) return;
    throw Error("pip would build {} in place, where other jobs see it", shown_path(path))
        .fix(R"(build it in a `wheel` step, and install "{{ steps.NAME.out }}")");
  });
}

Arguments read_arguments(const Strings& arguments, const fs::path& project) {
  Arguments all;
  std::set<std::string> lists;
  read_into(all, arguments, project, lists);
  return all;
}

std::pair<Strings, Strings> as_requirement_file(const Strings& arguments) {
  Strings lines;
  Strings options;
  for (const auto& [option, value] : paired(arguments)) {
    if (option.empty()) {
      const std::string path = without_extras(value);
      lines.push_back(value.starts_with('/') ? file_url(path) + value.substr(path.size()) : value);
    } else if (option == "-r") {
      options.insert(options.begin(), value);
    } else {
      options.push_back(option);
      if (!value.empty()) options.push_back(value);
    }
  }
  return {lines, options};
}

Strings projects_in_link_folders(Strings arguments, const Value& pip_options,
                                 const fs::path& project) {
  for (const std::string& link : words(pip_options["find-links"].string_or(""))) {
    append(arguments, {"-f", link});
  }
  Strings names;
  visit_paths(arguments, project, [&](std::string_view option, const fs::path& path) {
    for (const std::string& file : option == "-f" ? wheel::wheels_in(path) : Strings()) {
      const std::string_view name = file_name_of(file);
      add_once(names, std::string(name.substr(0, name.find('-'))));
    }
  });
  std::erase_if(names, [](const std::string& name) { return !wheel::parse_requirement(name); });
  return names;
}

Strings wheels_among(const Strings& arguments) {
  Strings wheels;
  for (const std::string& argument : arguments) {
    const std::string path = without_extras(argument);
    if (path.ends_with(".whl") && is_file(path)) wheels.push_back(path);
  }
  return wheels;
}

}  // namespace felloe::actions

#include "worker/reproducible.hpp"

#include <map>

#include "base/source.hpp"
#include "store/tree.hpp"
#include "zip/archive.hpp"

namespace felloe::worker {
namespace {

/// What is compared of a file or a member.
struct Item {
  std::string content;
  unsigned permissions = 0;
  zip::Timestamp time{};

  bool operator==(const Item&) const = default;
};

using Items = std::map<std::string, Item>;

Items files_in(const fs::path& folder) {
  store::Tree tree = store::scan_tree(folder);
  store::hash_tree(tree, folder);
  Items items;
  for (const store::TreeEntry& file : tree) {
    items[file.path] = {file.content, file.status.permissions};
  }
  return items;
}

Items members_of(const fs::path& wheel) {
  FileSource file(wheel);
  const zip::Archive archive(file);
  Items items;
  for (const zip::Entry& entry : archive.entries()) {
    items[entry.name] = {fmt::format("{} {}", entry.crc, entry.size), entry.permissions,
                         entry.modified};
  }
  return items;
}

/// How each name differs, if it does.
std::map<std::string, std::string> compare(const Items& first, const Items& second) {
  std::map<std::string, std::string> differences;
  for (const auto& [name, item] : second) {
    if (!first.contains(name)) differences[name] = "is only in the second build";
  }
  for (const auto& [name, item] : first) {
    const auto other = second.find(name);
    if (other == second.end()) {
      differences[name] = "is only in the first build";
    } else if (other->second.content != item.content) {
      differences[name] = "differs";
    } else if (other->second != item) {
      differences[name] =
          other->second.time == item.time ? "has other permissions" : "has another time";
    }
  }
  return differences;
}

Strings member_differences(const fs::path& first, const fs::path& second) {
  try {
    auto members = compare(members_of(first), members_of(second));
    // It only repeats that others differ.
    if (members.size() > 1) {
      std::erase_if(members, [](const auto& one) { return one.first.ends_with("-info/RECORD"); });
    }
    if (members.empty()) return {"its members are alike, but not their order or compression"};
    return collect(members, [](const auto& one) { return one.first + " " + one.second; });
  } catch (const Error&) {
    return {"it differs"};  // It is no zip file after all.
  }
}

Strings differences_between(const fs::path& first, const fs::path& second) {
  Strings lines;
  for (const auto& [name, how] : compare(files_in(first), files_in(second))) {
    if (how != "differs" || !(name.ends_with(".whl") || name.ends_with(".zip"))) {
      lines.push_back(fmt::format("{} {}", name, how));
      continue;
    }
    for (const std::string& member : member_differences(first / name, second / name)) {
      lines.push_back(fmt::format("{}: {}", name, member));
    }
  }
  return lines;
}

}  // namespace

bool should_reproduce(const pipeline::Job& job) {
  const pipeline::ActionTraits& action = job.spec.action;
  return job.cacheable() && !action.has_cases &&
         action.place == pipeline::ActionTraits::Place::anywhere;
}

actions::ActionResult build_twice(const JobFolder& folder,
                                  const std::function<actions::ActionResult()>& build) {
  constexpr std::size_t most = 50;
  build();
  // The second build begins by emptying the job's folder.
  const TempFolder aside(fs::path(folder.root()).parent_path());
  const fs::path first = aside.path() / "out";
  fs::rename(folder.out(), first);
  actions::ActionResult produced = build();
  Strings notes = differences_between(first, folder.out());
  if (notes.empty()) {
    produced.note += produced.note.empty() ? "reproducible" : ", reproducible";
    return produced;
  }
  const fs::path kept = folder.root() + "/first-out";
  fs::rename(first, kept);
  if (const std::size_t count = notes.size(); count > most) {
    notes.resize(most);
    notes.push_back(fmt::format("and {} more", count - most));
  }
  throw Error({{.message = "two builds gave different bytes: " + some_of(notes),
                .notes = notes.size() > 3 ? notes : Strings(),
                .fix = fmt::format("look for times, process ids and random names: diffoscope {}",
                                   shell_line({shown_path(kept), shown_path(folder.out())}))}});
}

}  // namespace felloe::worker

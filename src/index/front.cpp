#include "index/front.hpp"

namespace felloe::index {

Front Front::parse(std::string_view text) {
  Front front;
  read_record(record_name, text, [&](const Value& record) {
    front.revision = record["revision"].integer();
    front.url = record["url"].string();
    for (const Value& folder : record["addresses"].items()) {
      front.addresses.insert(Address::parse(folder.string()));
    }
    for (const Value& one : record["projects"].items()) {
      front.projects.push_back({one["project"].string(), one["revision"].integer(),
                                collect<Listings>(one["wheels"].items(), listing_from)});
    }
    front.is_partial = record["partial"].boolean();
  });
  return front;
}

std::string Front::text() const {
  const auto summary = [](const Summary& one) {
    return Value::table({{"project", one.project},
                         {"revision", one.revision},
                         {"wheels", collect<Value::List>(one.wheels, to_value)}});
  };
  return record_text(Value::table({{"revision", revision},
                                   {"url", url},
                                   {"addresses", collect(addresses, &Address::folder)},
                                   {"projects", collect<Value::List>(projects, summary)},
                                   {"partial", is_partial}}));
}

void Front::show(const Project& project) {
  if (project.pages.empty()) return;
  if (const auto known = std::ranges::find(projects, project.name, &Summary::project);
      known != projects.end()) {
    if (known->revision >= project.revision) return;
    projects.erase(known);
  }
  Summary summary{project.name, project.revision};
  for (const Address& address : project.pages | std::views::keys) {
    addresses.insert(address);
    append(summary.wheels, project.newest_at(address));
  }
  projects.push_back(std::move(summary));
  if (projects.size() <= most_projects) return;
  projects.erase(projects.begin());
  is_partial = true;
}

}  // namespace felloe::index

#include "actions/wheel/local_version.hpp"

#include <map>
#include <set>

#include "actions/wheel/wheel_spec.hpp"
#include "base/json.hpp"
#include "pipeline/template/holes.hpp"

namespace felloe::actions {
namespace {

using pipeline::Job;
using Group = std::vector<Job*>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// As a local version spells it: in lower case, with one dot between words.
std::string dotted(std::string_view text) {
  std::string lower = lower_case(text);
  std::ranges::replace_if(lower, [](char c) { return !is_word_char(c) || c == '_'; }, '.');
  return join(split(lower, '.'), ".");
}

/// All that is known to give a job's wheels another name, or another place.
std::string identity_of(const Job& job) {
  Value identity = Value::List{job.keys["export"], job.keys["cwd"], naming_of(job).keys};
  for (const pipeline::Placeholder& hole : pipeline::holes_in(identity)) {
    for (const pipeline::Need& need : job.needs) {
      if (hole.name().starts_with("steps." + need.step + ".")) identity.push(need.id);
    }
  }
  identity.push(contains(to_json(job.keys["container"]["image"]), "musllinux"));
  return to_json(identity);
}

/// The name that the field has for an axis which gives the job its toolkit or its torch.
std::string usual_label(const Job& job, const Member& axis) {
  const std::string value = dotted(axis.value.string());
  if (value.empty() || !is_digit(value.front())) return {};
  const auto gives = [&](const char* name, const Value& key) {
    return axis.name == name || (key == axis.value && job.axes[name].is_null());
  };
  if (gives("cuda", job.keys["toolkit"]["cuda"])) return "cu" + replace_all(value, ".", "");
  if (gives("rocm", job.keys["toolkit"]["rocm"])) return "rocm" + value;
  return gives("torch", naming_of(job).torch) ? "torch" + value : "";
}

std::string label_of(const Job& job, const Member& axis) {
  if (std::string usual = usual_label(job, axis); !usual.empty()) return usual;
  const std::string value = dotted(axis.value.string());
  const bool speaks = !value.empty() && !is_digit(value.front()) &&
                      !is_one_of(value, {"true", "false", "on", "off", "yes", "no"});
  return speaks ? value : dotted(axis.name + value);
}

/// The ways in which a project might spell the job's value of `axis` in a name.
std::set<std::string> spellings_of(const Job& job, const std::string& axis) {
  Value::List texts{job.axes[axis], job.keys["toolkit"]["cuda"], job.keys["toolkit"]["rocm"]};
  for (const Member& variable : job.keys["env"].members()) texts.push_back(variable.value);
  std::set<std::string> spellings;
  for (const Value& text : texts) {
    const std::string whole = text.is_string() ? dotted(text.string()) : "";
    if (whole.empty() || whole.size() > 40) continue;
    spellings.insert({whole, replace_all(whole, ".", ""), whole.substr(0, whole.find('.'))});
  }
  return spellings;
}

/// Notes the label for `axis`, with the spellings that no job with another value has.
void add_label(const Group& group, const std::string& axis, std::map<Job*, Value>& labels) {
  std::map<std::string, std::set<std::string>> values_by_spelling;
  for (const Job* job : group) {
    for (const std::string& spelling : spellings_of(*job, axis)) {
      values_by_spelling[spelling].insert(job->axes[axis].string());
    }
  }
  for (Job* job : group) {
    Strings marks;
    for (const std::string& spelling : spellings_of(*job, axis)) {
      if (values_by_spelling[spelling].size() == 1) marks.push_back(spelling);
    }
    labels[job].push(
        Value::table({{"label", label_of(*job, {axis, job->axes[axis]})}, {"marks", marks}}));
  }
}

/// Whether `mark` stands in `text` as more than a piece of a word or of a number.
bool has_mark(std::string_view text, std::string_view mark) {
  const auto joins = [](char a, char b) {
    return a != '.' && b != '.' && is_digit(a) == is_digit(b);
  };
  for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos; ++at) {
    const std::size_t end = at + mark.size();
    if ((at == 0 || !joins(text[at - 1], text[at])) &&
        (end == text.size() || !joins(text[end - 1], text[end]))) {
      return true;
    }
  }
  return false;
}

/// `g1a2b3c4`, as setuptools-scm adds it.
bool is_commit(std::string_view word) {
  return word.size() > 6 && word.find_first_not_of("0123456789abcdefgit") == std::string::npos;
}

/// The axes on which the jobs of any group differ.
std::set<std::string> varying_axes(const std::map<std::string, Group>& groups) {
  std::set<std::string> varying;
  for (const auto& [identity, group] : groups) {
    for (const Job* job : group) {
      for (const auto& [axis, value] : job->axes.members()) {
        if (value != group.front()->axes[axis]) varying.insert(axis);
      }
    }
  }
  return varying;
}

}  // namespace

void label_by_axes(std::span<Job> jobs) {
  std::map<std::string, Group> groups;
  for (Job& job : jobs) {
    if (!naming_of(job).has_local_version) groups[identity_of(job)].push_back(&job);
  }
  const std::set<std::string> varying = varying_axes(groups);
  if (varying.empty()) return;
  std::map<Job*, Value> labels;
  for (const auto& [identity, group] : groups) {
    for (const Member& axis : group.front()->axes.members()) {
      if (varying.contains(axis.name)) {
        add_label(group, axis.name, labels);
      } else if (const std::string usual = usual_label(*group.front(), axis); !usual.empty()) {
        // So a second toolkit or torch on the axis does not rename the wheels of the first.
        for (Job* job : group) labels[job].push(Value::table({{"label", usual}}));
      }
    }
  }
  for (auto& [job, own] : labels) {
    Value keys = job->settings();
    keys.set(axis_labels_key, std::move(own));
    job->keys.set(job->action, std::move(keys));
  }
}

std::optional<std::string> local_version_for(const wheel::Name& name, const Value& labels) {
  const std::size_t plus = std::min(name.version.find('+'), name.version.size());
  const std::string release = dotted(name.version.substr(0, plus));
  Strings words = split(dotted(name.version.substr(plus)), '.');
  Strings telling = words;
  std::erase_if(telling, is_commit);
  const std::string text = dotted(name.distribution + "." + join(telling, "."));
  const auto is_told = [&](const std::string& mark) {
    const bool is_release = mark == release && contains(mark, ".");
    return is_release || has_mark(text, mark) ||
           contains(name.platforms, "linux_" + replace_all(mark, ".", "_"));
  };
  // A label without marks is that of an axis which does not vary.
  const auto is_needed = [&](const Value& label) {
    return label["marks"].is_list() && std::ranges::none_of(label["marks"].strings(), is_told);
  };
  if (std::ranges::none_of(labels.items(), is_needed)) return std::nullopt;
  for (const Value& label : labels.items()) words.push_back(label["label"].string());
  return join(words, ".");
}

}  // namespace felloe::actions

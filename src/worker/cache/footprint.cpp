#include "worker/cache/footprint.hpp"

#include "base/bytes.hpp"
#include "base/glob.hpp"
#include "worker/cache/path_names.hpp"
#include "worker/cache/questions.hpp"
#include "worker/job_context.hpp"

namespace felloe::worker {
namespace {

using Depth = Use::Depth;
using Type = FileStatus::Type;

/// A state starts with one of these letters, which says how closely to look again.
enum class Look : char { kind = 'k', times = 't', content = 'c' };

/// In front of a state: it also holds if there is no such file.
constexpr std::string_view if_present = "?";

/// The state of a file that the job read and then changed, as `ar` does. What it read is lost.
constexpr std::string_view rewritten = "c rewritten";

/// A listing of a data set must not make felloe read it.
constexpr std::uint64_t most_to_hash_unread = 256 * mib;

std::optional<std::string_view> question_named(std::string_view name) {
  return name.starts_with("$(") ? std::optional(name.substr(2, name.size() - 3)) : std::nullopt;
}

bool is_missing(std::string_view state) { return state.substr(1).starts_with(" none"); }

/// Finds the states of names, for one job.
class Surveyor {
 public:
  explicit Surveyor(const JobContext& context) : context_(context), workspace_(context.workspace) {}

  const PathNames& names() {
    if (!names_) names_.emplace(context_.paths.project, context_.env);
    return *names_;
  }

  /// `listed` stands in for a folder's present names.
  std::string state_of(const std::string& path, const Sighting& seen, Look look,
                       const Strings* listed = nullptr) {
    const auto& [status, real_path] = seen;
    std::string state{static_cast<char>(look), ' '};
    state += status ? describe(path, *status, look, listed) : "none";
    // Programs find their other files from where they really are.
    if (real_path.empty() || real_path == path) return state;
    std::error_code no_link;
    if (const fs::path text = fs::read_symlink(path, no_link); !no_link && text.is_relative()) {
      state += " through " + text.native();
    }
    const std::string real_name = names().name_of(real_path);
    const bool is_as_named = real_name == names().name_of(absolute_in("/", path));
    return is_as_named ? state : fmt::format("{} at {}", state, real_name);
  }

  std::string answer(std::string_view question) {
    const auto spelled = [&](const std::string& item) { return names().name_of(item); };
    return join(collect(answer_to(question, context_), spelled), ", ");
  }

  /// As `state_of` or `answer`, but it may be a moment old.
  std::string recent_state(const std::string& name, std::string_view recorded) {
    if (const auto question = question_named(name)) {
      const std::string situation =
          fmt::format("{}\n{}\n{}\n{}", name, get_env("PATH", context_.env).value_or(""),
                      get_env("HOME", context_.env).value_or(""), context_.paths.cwd.native());
      const auto find = [&] { return answer(*question); };
      return *question == "gpus" ? find() : workspace_.recent_states.get(situation, find);
    }
    const auto look = static_cast<Look>(recorded.empty() ? '\0' : recorded.front());
    const std::string path = path_named(name, context_.paths.project, context_.env);
    const auto find = [&] { return state_of(path, look_at(path), look); };
    const auto holds = [&](const std::string& folder) { return is_within(path, folder); };
    const bool is_steady =
        name.starts_with('/') && std::ranges::none_of(workspace_.exclusions.export_folders, holds);
    return is_steady ? workspace_.recent_states.get(static_cast<char>(look) + path, find) : find();
  }

  /// Whether it is felloe's own, or a folder that a run makes for its exports.
  bool comes_and_goes(const std::string& path) const {
    const Exclusions& exclusions = workspace_.exclusions;
    const auto leads_to = [&](const std::string& folder) { return is_within(folder, path); };
    return std::ranges::any_of(exclusions.export_folders, leads_to) ||
           std::ranges::any_of(exclusions.own, leads_to);
  }

 private:
  std::string describe(const std::string& path, const FileStatus& status, Look look,
                       const Strings* listed) const {
    if (status.type != Type::file && status.type != Type::folder) return "special";
    const bool is_folder = status.type == Type::folder;
    const char* kind = (status.permissions & 0111U) != 0 ? "program" : "file";
    if (look == Look::kind) return is_folder ? "folder" : kind;
    if (look == Look::times) return fmt::format("{} {} {}", kind, status.size, status.modified_ns);
    try {
      if (!is_folder) {
        return fmt::format("{} {:.32}", kind, workspace_.digests.digest(path, status));
      }
      return fmt::format("folder {:.32}", digest_of_listing(path, listed));
    } catch (const Error&) {
      return "unreadable";
    }
  }

  Digest digest_of_listing(const std::string& folder, const Strings* listed) const {
    std::map<std::string, bool> is_folder;
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      std::error_code dangling;
      is_folder[entry.path().filename()] = entry.is_directory(dangling);
    }
    if (unreadable) throw os_error(unreadable.value(), "list " + folder);
    Strings names =
        listed ? *listed : collect(is_folder, [](const auto& one) { return one.first; });
    const bool is_project = absolute_in("/", folder) == context_.paths.project;
    std::erase_if(names, [&](const std::string& name) {
      const std::string path = absolute_in(folder, name);
      return is_tools_state(path) || name == ".felloe" || comes_and_goes(path) ||
             (is_project && workspace_.exclusions.is_exported(path));
    });
    for (std::string& name : names) name += is_folder[name] ? "/" : "";
    return sha256(join(names, "\n"));
  }

  const JobContext& context_;
  Workspace& workspace_;
  std::optional<PathNames> names_;
};

Look look_for(const Use& use) {
  if (use.names) return Look::content;
  if (!use.status || use.status->type != Type::file || use.depth == Depth::found) return Look::kind;
  const bool is_spared = use.depth == Depth::examined && use.status->size > most_to_hash_unread;
  return is_spared ? Look::times : Look::content;
}

bool is_as_first_seen(const std::string& path, const Use& use, std::optional<FileStatus> now) {
  // That a missing file has appeared, or a folder has other names, shows at the next look.
  if (!use.status) return use.depth != Depth::read || !now;
  if (!now || now->type != use.status->type) return false;
  if (now->type != Type::file || use.depth == Depth::found) return true;
  // Installers make hard links to the files in their caches, which sets this time.
  std::error_code gone;
  if (now != use.status && fs::hard_link_count(path, gone) > 1) {
    now->changed_ns = use.status->changed_ns;
  }
  return now == use.status;
}

bool is_material(const std::string& path, const Use& use, const JobContext& context,
                 Surveyor& surveyor) {
  const auto holds = [&](const std::string& folder) {
    return is_within(path, folder) && !is_within(context.paths.project.native(), folder);
  };
  if (surveyor.names().is_immaterial(path) ||
      std::ranges::any_of(context.workspace.exclusions.own, holds)) {
    return false;
  }
  if (use.status && use.status->type == Type::other) return false;
  if (use.status && use.status->type == Type::file) return true;
  // Installers try whether a URL is a file's name, password and all.
  if (!use.status && contains(path, ":/")) return false;
  const std::string plain = absolute_in("/", path);
  if (is_one_of(plain, {"/tmp", "/var/tmp", "/dev/shm"}) ||
      get_env("TMPDIR", context.env) == plain) {
    return false;
  }
  return use.names || !(surveyor.names().holds_a_root(plain) || surveyor.comes_and_goes(plain));
}

Use read_in_full(const std::string& path) {
  Use use{.depth = Depth::read, .status = look_at(path).status};
  if (use.status && use.status->type == Type::folder) use.names = list_folder(path);
  return use;
}

/// What was missing when the job looked counts as missing, although it is there `now`.
std::string state_as_found(Surveyor& surveyor, const std::string& path, const Use& use,
                           const Sighting& now) {
  return surveyor.state_of(path, !use.status && now.status ? Sighting() : now, look_for(use),
                           use.names ? &*use.names : nullptr);
}

}  // namespace

Footprint take_footprint(const JobContext& context, const actions::ActionResult& produced,
                         std::int64_t started_ns) {
  Surveyor surveyor(context);
  std::map<std::string, std::string> states;
  Footprint footprint;
  const auto add = [&](const std::string& path, const Use& use) {
    if (!is_material(path, use, context, surveyor)) return;
    const Sighting now = look_at(path);
    std::string state = state_as_found(surveyor, path, use, now);
    const std::string name = surveyor.names().name_of(path);
    // A file may also change while it is hashed.
    const auto status = look_for(use) == Look::content ? look_at(path).status : now.status;
    if (!use.is_leftover && !is_as_first_seen(path, use, status)) {
      if (produced.trace.written.contains(path)) {
        state = rewritten;
      } else {
        footprint.changed = name;
      }
    }
    states[name] = fmt::format("{}{}", use.is_leftover ? if_present : "", state);
    // Whether the job took this way cannot be told, and from another checkout it leads elsewhere.
    if (const std::string way = surveyor.names().way_from_project(path); !way.empty()) {
      states.emplace(way, fmt::format("{}{}", if_present, state));
    }
  };
  for (const auto& [path, use] : produced.trace.paths) add(path, use);
  for (const std::string& path : produced.host_files) {
    const auto traced = produced.trace.paths.find(path);
    if (traced != produced.trace.paths.end() && look_for(traced->second) == Look::content) continue;
    const Use use = read_in_full(path);
    add(path, use);
    if (use.status && !use.names && use.status->changed_ns > started_ns &&
        states.contains(surveyor.names().name_of(path))) {
      footprint.changed = path;
    }
  }
  for (const std::string& question : questions_in(produced.trace, context)) {
    states[fmt::format("$({})", question)] = surveyor.answer(question);
  }
  Masker masker = context.masker();
  footprint.states = collect<Value::Table>(states, [&](const auto& one) {
    return Member{masker.finish(one.first), masker.finish(one.second)};
  });
  return footprint;
}

bool can_hold_again(const Value& states) {
  return std::ranges::none_of(
      states.members(), [](const Member& state) { return state.value.string() == rewritten; });
}

Strings footprint_changes(const JobContext& context, const Value& states) {
  Surveyor surveyor(context);
  Strings changes;
  for (const auto& [name, value] : states.members()) {
    std::string_view before = value.string();
    const auto question = question_named(name);
    const bool may_be_missing = !question && before.starts_with(if_present);
    before.remove_prefix(may_be_missing ? if_present.size() : 0);
    const std::string now = surveyor.recent_state(name, before);
    if (now == before || (may_be_missing && is_missing(now))) continue;
    if (question) {
      add_once(changes, subject_of(*question) + " changed");
    } else if (before == rewritten) {
      changes.push_back(fmt::format("its last run read {}, and then changed it", name));
    } else if (!before.empty() && is_missing(before)) {
      changes.push_back(fmt::format("{}, which it looked for, is there now", name));
    } else {
      changes.push_back(
          fmt::format("{}, which it used, {}", name, is_missing(now) ? "is gone" : "changed"));
    }
  }
  return changes;
}

std::string RecentStates::get(const std::string& name, const std::function<std::string()>& find) {
  constexpr Duration moment = std::chrono::milliseconds(500);
  std::unique_lock lock(mutex_);
  if (elapsed_since(since_) > moment) {
    states_.clear();
    since_ = Clock::now();
  }
  if (const auto known = states_.find(name); known != states_.end()) return known->second;
  const Clock::time_point asked = since_;
  lock.unlock();
  std::string state = find();
  lock.lock();
  if (asked == since_) states_.emplace(name, state);
  return state;
}

void RecentStates::forget() {
  const std::scoped_lock lock(mutex_);
  states_.clear();
  since_ = Clock::now();
}

}  // namespace felloe::worker

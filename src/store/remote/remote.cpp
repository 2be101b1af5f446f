#include "store/remote/remote.hpp"

#include "base/process/stop.hpp"
#include "base/secrets/known.hpp"

namespace felloe::store {
namespace {

Health::Outcome outcome_of(Access access, std::string_view rule) {
  if (rule.empty()) return Health::Outcome::failed;
  if (rule == setback::busy) return Health::Outcome::throttled;
  const bool is_forbidden = rule == setback::refused && access == Access::write;
  return is_forbidden ? Health::Outcome::forbidden : Health::Outcome::answered;
}

}  // namespace

Remote::Remote(const std::string& location, bool read_only, const Store& local,
               const Environment& env)
    : local_(local),
      shown_(http::without_credentials(location)),
      readable_(!location.empty()),
      writable_(!location.empty() && !read_only) {
  if (location.empty()) return;
  try {
    backend_ = open(location, env);
  } catch (const Error& error) {
    if (error.exit_status() == 2) throw;
    unusable_ = error;
  }
}

Remote::~Remote() {
  if (owed_.empty() || stop_signal() != 0 || !health_.allows(Access::write, {})) return;
  try {
    // The driver waits once more. Each job on a node would do so for itself.
    backend_->set_retrying(!is_on_node_);
    for (const auto& task : owed_) task({});
  } catch (const std::exception&) {
    return;  // The run has warned of this server, and the next one uploads what is missing.
  }
}

std::unique_ptr<Backend> Remote::open(const std::string& location, const Environment& env) {
  const auto url = http::parse_url(location);
  if (!url || (url->scheme == "file" && url->host.empty())) {
    folder_ = absolute_in(fs::current_path(), url ? http::percent_decode(url->path) : location);
    return make_folder_backend(folder_, !writable_);
  }
  if (url->host.empty() || !is_one_of(url->scheme, {"http", "https", "s3"})) {
    throw Error("'{}' cannot be a shared cache", shown_)
        .fix("give a folder, https://HOST/PATH or s3://BUCKET/PREFIX")
        .usage();
  }
  if (url->scheme == "s3" && (!url->user.empty() || !url->query.empty())) {
    throw Error("an s3:// URL takes only a bucket and a prefix")
        .fix(
            "give the rest in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and "
            "AWS_ENDPOINT_URL")
        .usage();
  }
  note_secrets("", url->text());
  return url->scheme == "s3" ? make_s3_backend(*url, env) : make_http_backend(*url, env);
}

std::optional<Manifest> Remote::find(const Digest& key,
                                     const std::function<bool(const Entry&)>& is_usable,
                                     const Caller& caller) const {
  std::optional<Manifest> manifest;
  attempt(Access::read, caller, [&] {
    auto found = download_manifest(*backend_, key);
    if (found && is_usable(found->entry)) manifest = std::move(found);
  });
  return manifest;
}

void Remote::pull(const Manifest& manifest, const fs::path& spare_folder,
                  const std::function<void(SoundBlobs)>& use, const Caller& caller) const {
  attempt(Access::read, caller, [&] {
    SoundBlobs sound = download_blobs(*backend_, manifest, local_, spare_folder, caller.work);
    try {
      use(std::move(sound));
    } catch (const std::exception& exception) {
      throw_if_interrupted();
      throw as_error(exception).rule(setback::damaged);
    }
  });
}

void Remote::push(const Digest& key, const Caller& caller, bool overwrite) const {
  send(caller, [this, key, overwrite](const Work& work) { upload(key, overwrite, work); });
}

void Remote::push_if_missing(const Digest& key, const Caller& caller) const {
  send(caller, [this, key](const Work& work) {
    if (!has_manifest(*backend_, key)) upload(key, false, work);
  });
}

std::optional<Retraction> Remote::find_retraction(const Digest& key, const Caller& caller) const {
  std::optional<Retraction> found;
  const std::string rule = attempt(Access::read, caller, [&] {
    try {
      found = download_retraction(*backend_, key);
    } catch (const Error& error) {
      // Without the right to list, S3 refuses to say that something is missing.
      if (error.first().rule != setback::refused) throw;
      found = Retraction();
    }
  });
  // Its number is lost, and only a new one is sure to be higher.
  if (rule == setback::damaged && !caller.run_folder.empty()) {
    push_retraction(key, Retraction().next(), caller);
  }
  return found;
}

void Remote::push_retraction(const Digest& key, Retraction retraction, const Caller& caller) const {
  send(caller,
       [this, key, retraction](const Work&) { upload_retraction(*backend_, key, retraction); });
}

void Remote::upload(const Digest& key, bool overwrite, const Work& work) const {
  if (const auto entry = local_.read_entry(key)) {
    upload_entry(*backend_, key, *entry, local_, overwrite || has_seen_damage_, work);
  }
}

void Remote::send(const Caller& caller, const std::function<void(const Work&)>& task) const {
  if (attempt(Access::write, caller, [&] { task(caller.work); }) != setback::busy) return;
  const std::scoped_lock lock(owed_mutex_);
  owed_.push_back(task);
  is_on_node_ = caller.is_on_node;
}

std::string Remote::attempt(Access access, const Caller& caller,
                            const std::function<void()>& task) const {
  if (!(access == Access::read ? readable_ : writable_) || !health_.allows(access, caller)) {
    return {};
  }
  try {
    if (unusable_) throw Error(*unusable_);
    backend_->set_retrying(!health_.is_failing());
    task();
  } catch (const std::exception& exception) {
    throw_if_interrupted();
    const Error error = as_error(exception);
    report(access, error, caller);
    return error.first().rule;
  }
  health_.note(access, Health::Outcome::answered, caller);
  return {};
}

void Remote::report(Access access, const Error& error, const Caller& caller) const {
  const Diagnostic& cause = error.first();
  const Health::Outcome outcome = outcome_of(access, cause.rule);
  if (cause.rule == setback::damaged) has_seen_damage_ = true;
  const bool goes_on = health_.note(access, outcome, caller);
  if (!health_.claim_warning(caller)) return;

  std::string_view effect =
      goes_on ? "gave nothing usable for this job" : "is left out of this run";
  if (access == Access::write) effect = goes_on ? "did not take this job" : "cannot be written";
  std::string fix = cause.fix;
  if (outcome == Health::Outcome::forbidden) {
    fix += fmt::format("{}use --remote-cache-mode read-only", fix.empty() ? "" : "; or ");
  }
  caller.work.warn(
      {.message = fmt::format("the shared cache {} {}: {}", shown_, effect, masked(cause.message)),
       .fix = fix});
}

}  // namespace felloe::store

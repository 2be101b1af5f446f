#include "actions/test/case_log.hpp"

namespace felloe::actions {
namespace {

constexpr std::size_t tail_bytes = 16'000;

}  // namespace

std::string tail_of(std::string_view text) {
  if (text.size() <= tail_bytes) return std::string(text);
  const std::string_view last = text.substr(text.size() - tail_bytes);
  const std::size_t line_end = last.substr(0, tail_bytes / 2).find('\n');
  return std::string(line_end == std::string_view::npos ? last : last.substr(line_end + 1));
}

CaseLog::CaseLog(Context& context, const std::optional<fs::path>& hold) : context_(context) {
  if (hold) held_ = File::create(*hold);
}

void CaseLog::remark(std::string_view line) {
  pass_on(fmt::format("{}--- {}\n", is_within_line_ ? "\n" : "", context_.masked(line)));
}

void CaseLog::write(std::string_view bytes) {
  pass_on(bytes);
  recent_ += bytes;
  if (keeps_all_ || recent_.size() <= 4 * tail_bytes) return;
  recent_.erase(0, recent_.size() - 2 * tail_bytes);
}

void CaseLog::start_run(bool keeps_all) {
  recent_.clear();
  keeps_all_ = keeps_all;
}

void CaseLog::finish(std::mutex& order) {
  if (!held_) return;
  // Not File::stream, which gives up on an interrupt: what a case printed by then is wanted.
  std::string piece(std::min<std::uint64_t>(held_->status().size, 1 << 20), '\0');
  const std::scoped_lock lock(order);
  std::uint64_t offset = 0;
  while (const std::size_t count = held_->read_at(offset, piece)) {
    context_.log({piece.data(), count});
    offset += count;
  }
  remove_tree(held_->name());
}

void CaseLog::pass_on(std::string_view bytes) {
  if (bytes.empty()) return;
  held_ ? held_->write(bytes) : context_.log(bytes);
  is_within_line_ = !bytes.ends_with('\n');
}

}  // namespace felloe::actions

// A build tree that tests may write into, although it is another job's output or this job's input.
//
// They get a copy, in whose text files the tree's path is replaced, so other jobs can use the tree
// meanwhile. But a path that is compiled into a program cannot be replaced. Then the tests take
// turns at the tree itself, and the copy serves to undo what they have done.
#pragma once

#include "actions/action.hpp"
#include "base/process/lease.hpp"
#include "store/tree.hpp"

namespace felloe::actions {

class BuildTree : Immovable {
 public:
  /// A folder of the user's own is used as it is, unless the job is to be cached.
  BuildTree(Context& context, const fs::path& folder);
  ~BuildTree();

  /// What stands for the given folder.
  const fs::path& folder() const { return folder_; }
  /// `text` with the tree's path in place of the copy's.
  std::string as_built(std::string_view text) const;

 private:
  bool has_path_compiled_in() const;
  void borrow();
  void relocate(bool is_output);
  void undo() const;

  Context& context_;
  fs::path folder_;
  fs::path root_;  ///< What is copied: the folder, or all of the output that holds it.
  fs::path copy_;
  /// The ends of those two paths. Makefiles escape what else the project's path may hold.
  std::string root_text_;
  std::string copy_text_;
  std::optional<Lease> lease_;
  store::Tree before_;
};

/// The output of an earlier job that holds `folder`, if any does.
std::optional<fs::path> output_holding(const Context& context, const fs::path& folder);

}  // namespace felloe::actions

// What may be typed next. The shells' scripts only pass the line here and show the answer.
#pragma once

#include "cli/command.hpp"

namespace felloe::cli {

struct Candidate {
  std::string word;
  std::string help;
};

using Candidates = std::vector<Candidate>;

struct Completion {
  /// Paths are left to the shell, which knows how to show and quote them.
  enum class Paths { none, files, folders };

  Candidates candidates;
  Paths paths = Paths::none;
};

/// The words of an unfinished command line, without their quotes. The last is the one at the
/// cursor, and may be empty.
Strings typed_words(std::string_view line);

/// For the last of `words`, of which the first is the program's name. Every candidate begins with
/// it.
Completion complete(const Command& root, const Strings& words);

/// For a value of `option` that begins with `typed`, after the `arguments` before it. It may have
/// further candidates. A pipeline file that cannot be read just gives none.
Completion complete_value(const Option& option, const Arguments& arguments, std::string_view typed);

/// What `felloe recipe` takes after a recipe's name: its flags, then the options of `command`, then
/// its steps. A recipe that cannot be read has only the options.
Command after_recipe(const Command& command, const std::string& name_or_file);

}  // namespace felloe::cli

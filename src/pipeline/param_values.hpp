// From the text that people type to a value of a param's type. Each throws an Error if it is none.
#pragma once

#include "pipeline/params.hpp"

namespace felloe::pipeline {

/// Lists and tables are comma-separated, and a path is relative to `base`.
Value parse_text(const Param& param, const std::string& text, const fs::path& base);

/// A list or a table from one word for each item or pair. In a table, `P=/a:$P:/b` reads as
/// `{ prepend, append }`, the form that `env` takes.
Value parse_words(const Param& param, const Strings& words);

void check_choices(const Param& param, const Value& value);

}  // namespace felloe::pipeline

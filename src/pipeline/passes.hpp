// The passes from a parsed file to its jobs, in the order in which they run.
#pragma once

#include "pipeline/document.hpp"
#include "pipeline/job.hpp"
#include "pipeline/keys.hpp"
#include "pipeline/pipeline.hpp"
#include "pipeline/plan.hpp"
#include "pipeline/template/holes.hpp"

namespace felloe::pipeline {

/// Checks a document's keys, the types of what is written out and the syntax of placeholders, which
/// it leaves parsed in the nodes. What is faulty is taken out of the tree, so that later checks can
/// trust the rest; only the entries of a map stay, emptied, since others refer to them by name.
void validate(Node& document, const Key& schema, ErrorList& errors);

/// Whether `false` may be written for the key's list of words.
inline bool may_be_off(const Key& key) { return key.type == Type::texts && key.name == "launcher"; }

/// `shared` is [defaults] and every profile, chosen or not. Sorts the steps by their dependencies.
void check_references(Pipeline& pipeline, const std::vector<const Node*>& shared,
                      ErrorList& errors);

/// Whether a step takes this member of a layer. Shared layers may hold keys of any action, and
/// each step takes only those of its own.
bool applies_to(const Step& step, const Node& member, const Schema& schema);

struct Scope {
  Lookup known;  ///< Leaves holes for what is known only when the job runs.
  /// Fills holes with values of the right shape, so that a misplaced list is caught early.
  Lookup sample;
  const Schema& schema;
};

/// The keys of one job: its step's layers merged, with placeholders evaluated and types checked.
/// A value that a later layer replaces is never evaluated, so it makes no dependency and no fault.
Value merge_layers(const Step& step, const Point& point, const Scope& scope, ErrorList& errors);

/// Throws an Error for the first key that is missing, or that contradicts another.
void check_job(const Job& job, const Step& step, const Schema& schema);

}  // namespace felloe::pipeline

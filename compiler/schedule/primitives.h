#pragma once

#include <string>

#include "compiler/schedule/plan.h"

/// What each primitive does to a plan. Callers use `apply_step`, which also checks the result.
/// All throw ScheduleError, after which the plan is of no use.
namespace tunefarm {

void edit(Plan& plan, const Split& step);
void edit(Plan& plan, const Fuse& step);
void edit(Plan& plan, const Reorder& step);
void edit(Plan& plan, const Bind& step);
void edit(Plan& plan, const Prefetch& step);
void edit(Plan& plan, const Pipeline& step);

void edit(Plan& plan, const Tensorize& step);
void edit(Plan& plan, const Inline& step);
void edit(Plan& plan, const ComputeAt& step);
void edit(Plan& plan, const CacheRead& step);
void edit(Plan& plan, const Pack& step);
void edit(Plan& plan, const CacheWrite& step);
void edit(Plan& plan, const PadRows& step);

void edit(Plan& plan, const Product& step);
void edit(Plan& plan, const Winograd& step);
void edit(Plan& plan, const Finish& step);

/// These two list what does exist when `name` does not.
Stage& stage_named(Plan& plan, const std::string& name);
Loop& loop_named(Plan& plan, const std::string& name);

void insert_before(Plan& plan, const std::string& successor, Stage stage);

/// Refuses a stage at one of whose loops another is computed.
void require_no_guests(const Plan& plan, const std::string& stage);

/// Refuses a stage whose loops could not be replaced by new ones.
void require_plain_nest(const Plan& plan, const std::string& stage);

/// Replaces every read of `tensor`, in every stage.
void replace_reads_of(Plan& plan, const std::string& tensor,
                      const std::function<Expr(const Expr&)>& replacement);

}  // namespace tunefarm

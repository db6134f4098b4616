#pragma once

#include "coordinator/search/search.h"

namespace tunefarm::coordinator {

/// What the job's Audition is to time, the biggest first. It has none if a stored plan serves, or
/// where tasks are not timed together. The last two arguments are as for a Search.
std::vector<Tryout> tryouts_for(const db::JobRecord& job, const FindPlan& find_plan,
                                const std::function<bool()>& may_go_on);

}  // namespace tunefarm::coordinator

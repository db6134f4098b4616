#pragma once

#include "client/client.h"

namespace tunefarm::engine {

/// Ends the job of that number, whether a coordinator has it in hand or it is set aside. Returns
/// false if it had ended already.
bool cancel_job(Client& farm, std::int64_t number);

}  // namespace tunefarm::engine

#pragma once

#include <string>

/// One HTML file that needs no other. Its policy lets only its own script and style run.
namespace tunefarm::coordinator {

/// It asks the API beside it for the farm's state, every second.
std::string dashboard_page();

/// The same for one job, which `job_json` is the view of. It asks for nothing.
std::string report_page(const std::string& job_json);

}  // namespace tunefarm::coordinator

// Users' kernels, for tunefarm/kernel.py. Descriptions and results pass as JSON.

#include "engine/kernels/kernels.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "engine/kernels/result_files.h"
#include "python/bindings/farm.h"

namespace tunefarm::python {
namespace {

using engine::UserKernel;
using Literals = std::vector<std::string>;  ///< Each is a configuration, as a Python list.

std::vector<foreign::Configuration> configurations_in(const Literals& literals) {
  std::vector<foreign::Configuration> all;
  for (const std::string& literal : literals) {
    all.push_back(foreign::Formula(literal, {}).evaluate({}).list());
  }
  return all;
}

std::string tuned_text(const foreign::Kernel& kernel, const engine::TunedKernel& tuned) {
  using Json = nlohmann::ordered_json;
  Json own = Json::array();
  std::ranges::transform(tuned.trials, std::back_inserter(own), &engine::KernelTrial::is_own);
  Json all = engine::cache_json(kernel, tuned);
  all.update({{"key", tuned.key},
              {"label", kernel.label()},
              {"job", tuned.job},
              {"target", tuned.target},
              {"emulated", tuned.emulated},
              {"own", own},
              {"winner", tuned.winner ? Json(*tuned.winner) : Json()},
              {"note", tuned.note}});
  return all.dump(-1, ' ', true, Json::error_handler_t::replace);
}

nb::list run_each(const ClosableFarm& farm, const UserKernel& user, const Literals& literals,
                  const Hardware& hardware, const Watch& watch) {
  nb::list all;
  for (const auto& [failure, outputs] : farm.call([&](const Farm& own) {
         return run_kernel(own.site(), user, configurations_in(literals), hardware,
                           watch.observer());
       })) {
    nb::list arrays;
    for (const std::optional<std::string>& bytes : outputs) {
      arrays.append(bytes ? nb::object(nb::bytes(bytes->data(), bytes->size())) : nb::none());
    }
    all.append(nb::make_tuple(text_of(failure), arrays));
  }
  return all;
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<UserKernel>(module, "Kernel")
      .def(nb::init())
      .def("add_data",
           [](UserKernel& self, const nb::bytes& bytes, std::int64_t element) {
             const auto [blob, each] =
                 foreign::contents_of({bytes.c_str(), bytes.size()}, element, self.blobs);
             return blob.empty() ? nb::cast(std::vector<std::uint8_t>(each.begin(), each.end()))
                                 : nb::cast(blob);
           })
      .def("describe",
           [](UserKernel& self, const std::string& json,
              const std::vector<std::filesystem::path>& folders) {
             self.kernel = foreign::parse_kernel("kernel 1 \n" + json);
             self.gather_headers(folders);
           })
      .def(
          "count", [](const UserKernel& self) { return engine::count_configurations(self.kernel); },
          WithoutGil())
      .def("allows",
           [](const UserKernel& self, const std::string& literal) {
             return self.kernel.allows(configurations_in({literal})[0]);
           })
      .def("header", [](const UserKernel& self, const std::string& literal) {
        return text_of(engine::header_text(self.kernel, configurations_in({literal})[0]));
      });
  module.def(
      "tune_kernel", [](const ClosableFarm& farm, const UserKernel& user, const Literals& offered,
                        const TuneSettings& settings, const Watch& watch) {
        return farm.call([&](const Farm& own) {
          return tuned_text(user.kernel, tune_kernel(own.site(), user, settings, watch.observer(),
                                                     configurations_in(offered)));
        });
      });
  module.def("set_label", [](const ClosableFarm& farm, const UserKernel& user,
                             const std::string& target, const std::string& device,
                             const std::string& literal, double ms) {
    const engine::KernelTrial chosen{configurations_in({literal})[0], "ok", "", Milliseconds(ms)};
    farm.call([&](const Farm& own) { set_label(own.site(), user.kernel, target, device, chosen); });
  });
  module.def("run_kernel", run_each);
  module.def("best_configuration",
             [](const ClosableFarm& farm, const std::string& name, const Hardware& hardware) {
               return farm.call(
                   [&](const Farm& own) { return engine::find_best(own.site(), name, hardware); });
             });
  module.def("add_notes", [](const ClosableFarm& farm, const std::string& shelf,
                             const std::vector<std::string>& texts) {
    farm.call([&](const Farm& own) { engine::add_notes(own.site(), shelf, texts); });
  });
  module.def("find_notes", [](const ClosableFarm& farm, const std::string& shelf) {
    return farm.call([&](const Farm& own) { return engine::find_notes(own.site(), shelf); });
  });
}

}  // namespace tunefarm::python

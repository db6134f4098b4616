#include "support/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <tuple>

#include "support/error.h"
#include "support/log.h"

namespace tunefarm {
namespace {

std::unique_ptr<prometheus::Exposer> try_to_serve(const std::string& address) {
  try {
    return std::make_unique<prometheus::Exposer>(address, 1);
  } catch (const std::exception&) {
    return nullptr;
  }
}

prometheus::Labels labels_of(const Metrics::Name& metric, const std::string& value) {
  return metric.label == nullptr ? prometheus::Labels{} : prometheus::Labels{{metric.label, value}};
}

}  // namespace

struct Metrics::State {
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  std::unique_ptr<prometheus::Exposer> server;

  /// The registry gives back the family that it already has under a name.
  template <typename Builder>
  auto& family(Builder builder, const Name& metric) {
    return builder.Name(metric.name).Help(metric.help).Register(*registry);
  }
};

Metrics::Metrics(const std::string& address, int usual_port) : state_(std::make_unique<State>()) {
  if (address == "off") {
    return;
  }
  const std::string host = address.empty() ? "127.0.0.1" : address.substr(0, address.rfind(':'));
  if (address.empty()) {
    state_->server = try_to_serve(fmt::format("{}:{}", host, usual_port));
    state_->server = state_->server ? std::move(state_->server) : try_to_serve(host + ":0");
  } else if (host != address && !host.empty()) {
    state_->server = try_to_serve(address);
  }
  if (state_->server) {
    state_->server->RegisterCollectable(state_->registry);
    log::info("metrics at http://{}:{}/metrics", host, state_->server->GetListeningPorts().at(0));
  } else if (address.empty()) {
    log::warning("no metrics: cannot listen on {}", host);
  } else {
    throw InputError("cannot serve metrics on '{}': give a free HOST:PORT, or 'off'", address);
  }
}

Metrics::~Metrics() {
  // Stopping the server takes up to two seconds, which every command would wait for.
  std::ignore = state_->server.release();
}

void Metrics::count(const Name& counter, const std::string& label, double amount) {
  state_->family(prometheus::BuildCounter(), counter)
      .Add(labels_of(counter, label))
      .Increment(amount);
}

void Metrics::set(const Name& gauge, const std::string& label, double value) {
  state_->family(prometheus::BuildGauge(), gauge).Add(labels_of(gauge, label)).Set(value);
}

void Metrics::observe(const Name& histogram, Seconds duration) {
  const prometheus::Histogram::BucketBoundaries bounds{0.005, 0.01, 0.02, 0.05, 0.1,
                                                       0.2,   0.5,  1,    5,    30};
  state_->family(prometheus::BuildHistogram(), histogram).Add({}, bounds).Observe(duration.count());
}

}  // namespace tunefarm

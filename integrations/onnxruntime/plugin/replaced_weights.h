#pragma once

#include "integrations/onnxruntime/plugin/api.h"

namespace tunefarm::provider {

/// The weights that a session was given with AddInitializer. Its graph still shows the model's own.
class ReplacedWeights {
 public:
  explicit ReplacedWeights(const OrtSessionOptions& session)
      : session_(Ort::ConstSessionOptions(&session).Clone()) {}

  /// ONNX Runtime does not list them, but it refuses to add one twice.
  bool contains(const std::string& name) const {
    float number = 0;
    const Ort::Value any = Ort::Value::CreateTensor<float>(
        Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), &number, 1, nullptr, 0);
    return !Ort::Status(Ort::GetApi().AddInitializer(session_.Clone(), name.c_str(), any)).IsOK();
  }

 private:
  Ort::SessionOptions session_;
};

}  // namespace tunefarm::provider

// Tunes a model that has one float32 input of a fixed shape, and runs it on ones: embed MODEL

#include <tunefarm/tunefarm.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  const tunefarm::Model model(argc > 1 ? argv[1] : "model.onnx");
  const tunefarm::Farm farm;
  const auto show = [](const tunefarm::Progress& now) { std::cerr << now.text << '\r'; };
  const tunefarm::Tuned tuned = farm.tune(model, {.budget = tunefarm::Seconds(5)}, {show});
  const tunefarm::Executable executable = farm.compile(tuned).executable;

  const tunefarm::TensorInfo& wanted = executable.inputs().at(0);
  auto input = tunefarm::Array::zeros(wanted.type, wanted.shape);
  std::ranges::fill(input.elements<float>(), 1.0F);
  std::vector<tunefarm::Array> outputs = executable.run({input.view()});
  std::cout << tuned.trials << " trials made it " << tuned.gain.speedup() << " times as fast\n"
            << "the first result is " << outputs[0].elements<float>()[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/wording.h"

/// Results go to standard output, and everything else to standard error.
namespace tunefarm::cli {

using engine::gain_text;
using engine::short_key;
using engine::time_text;

/// Columns of text for a terminal.
class Table {
 public:
  /// The last column and those before `first_number` are aligned left, and the rest right.
  Table(std::vector<std::string> header, std::size_t first_number);

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::size_t first_number_;
};

void print_line(const std::string& text);
void print_note(const std::string& text);

/// Throws Error if standard output could not take it all.
void finish_output();

}  // namespace tunefarm::cli

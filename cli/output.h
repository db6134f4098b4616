#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/basics.h"

/// Results go to standard output, and everything else to standard error.
namespace tunefarm::cli {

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

/// Milliseconds to at least three digits, or "-" for none.
std::string time_text(Milliseconds time);

/// The start of a key, which is enough to tell tasks apart.
std::string short_key(const std::string& key);

}  // namespace tunefarm::cli

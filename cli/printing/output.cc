#include "cli/printing/output.h"

#include <cstdio>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {

Table::Table(std::vector<std::string> header, std::size_t first_number)
    : rows_{std::move(header)}, first_number_(first_number) {}

void Table::print() const {
  std::vector<std::size_t> widths(rows_[0].size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += (column < first_number_ ? row[column] + padding : padding + row[column]) + "  ";
    }
    print_line(line + row.back());
  }
}

void print_line(const std::string& text) {
  std::puts(printable(text).c_str());
}

void print_note(const std::string& text) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s\n", printable(text).c_str());
}

void finish_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error("cannot write to standard output: {}", errno_text(errno));
  }
}

}  // namespace tunefarm::cli

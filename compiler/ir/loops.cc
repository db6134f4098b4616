#include "compiler/ir/loops.h"

#include <array>
#include <iterator>

#include "compiler/ir/text.h"
#include "support/basics.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm {
namespace {

constexpr std::array<std::string_view, 4> kLoopWords{"for", "parallel", "unrolled", "vectorized"};
constexpr std::array<std::string_view, 5> kScopeWords{"registers", "stack", "thread", "workspace",
                                                      "prepared"};

void print(const Block& block, int depth, std::string& text) {
  const auto line = [&](const std::string& words) {
    text += fmt::format("{:{}}{}\n", "", 2 * depth, words);
  };
  const Overloaded printer{
      [&](const For& loop) {
        line(fmt::format("{} {} < {}:", kLoopWords.at(static_cast<std::size_t>(loop.kind)),
                         loop.variable, to_text(loop.extent)));
        print(loop.body, depth + 1, text);
      },
      [&](const If& branch) {
        line(fmt::format("if {}:", to_text(branch.condition)));
        print(branch.then, depth + 1, text);
        if (!branch.otherwise.empty()) {
          line("else:");
          print(branch.otherwise, depth + 1, text);
        }
      },
      [&](const Store& store) {
        line(fmt::format("{} = {}{}",
                         to_text(read(store.buffer, store.value.type(), store.indices)),
                         to_text(store.value), store.mask ? " if " + to_text(*store.mask) : ""));
      },
      [&](const Fetch& fetch) { line("fetch " + to_text(fetch.access)); },
      [&](const Allocate& allocation) {
        line(fmt::format("{} {}: {}", kScopeWords.at(static_cast<std::size_t>(allocation.scope)),
                         allocation.buffer.name, type_text(allocation.buffer)));
        print(allocation.body, depth, text);
      }};
  for (const Statement& statement : block) {
    std::visit(printer, statement.node());
  }
}

}  // namespace

Block block_of(Statement statement) {
  Block block;
  block.push_back(std::move(statement));
  return block;
}

void append(Block& block, Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

std::vector<Block*> blocks_in(Statement& statement) {
  using Blocks = std::vector<Block*>;
  return std::visit(Overloaded{[](If& branch) { return Blocks{&branch.then, &branch.otherwise}; },
                               [](Store&) { return Blocks{}; }, [](Fetch&) { return Blocks{}; },
                               [](auto& other) { return Blocks{&other.body}; }},
                    statement.node());
}

void change_exprs(Statement& statement, const std::function<Expr(const Expr&)>& change) {
  const auto change_all = [&](std::vector<Expr>& exprs) {
    std::ranges::transform(exprs, exprs.begin(), change);
  };
  std::visit(Overloaded{[&](For& loop) { loop.extent = change(loop.extent); },
                        [&](If& branch) { branch.condition = change(branch.condition); },
                        [&](Fetch& fetch) { fetch.access = change(fetch.access); },
                        [&](Allocate& allocation) { change_all(allocation.origin); },
                        [&](Store& store) {
                          change_all(store.indices);
                          store.value = change(store.value);
                          if (store.mask) {
                            store.mask = change(*store.mask);
                          }
                        }},
             statement.node());
}

bool reads_buffer(Block block, const std::string& buffer) {
  bool found = false;
  for (Statement& statement : block) {
    change_exprs(statement, [&](const Expr& expr) {
      visit(expr, [&](const Expr& node) { found |= node.reads_memory() && node.name() == buffer; });
      return expr;
    });
    for (Block* inner : blocks_in(statement)) {
      found = found || reads_buffer(std::move(*inner), buffer);
    }
  }
  return found;
}

std::string to_text(const Block& block) {
  std::string text;
  print(block, 0, text);
  return text;
}

std::string to_text(const Kernel& kernel) {
  std::string text = "prepare:\n";
  print(kernel.prepare, 1, text);
  text += "run:\n";
  print(kernel.run, 1, text);
  return text;
}

}  // namespace tunefarm

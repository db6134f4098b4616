#include "compiler/graph/script.h"

#include <ranges>

#include "support/basics.h"

namespace tunefarm {

void visit(const Script& script, const std::function<void(const Action&)>& visitor,
           const Script* skipped) {
  for (const Action& one : &script == skipped ? std::span<const Action>() : script) {
    visitor(one);
    if (const auto* branch = std::get_if<action::Branch>(&one.kind)) {
      visit(branch->then, visitor, skipped);
      visit(branch->otherwise, visitor, skipped);
    } else if (const auto* repeat = std::get_if<action::Repeat>(&one.kind)) {
      visit(repeat->body, visitor, skipped);
    }
  }
}

std::vector<std::string> read_by(const Action& action) {
  std::vector<std::string> names;
  std::visit(Overloaded{[&](const action::Read& read) { names = {read.stage}; },
                        [&](const action::View& view) { names = {view.tensor}; },
                        [&](const action::Extend& extend) { names = {extend.fresh.name}; },
                        [&](const action::CheckIndex& check) { names = {check.stage}; },
                        [&](const action::Assign& assign) {
                          for (const action::Assign::Copy& copy : assign.copies) {
                            names.push_back(copy.source.name);
                          }
                        },
                        [](const auto&) {}},
             action.kind);
  return names;
}

std::vector<std::string> written_by(const Action& action) {
  std::vector<std::string> names;
  std::visit(Overloaded{[&](const action::Read& read) { names = {read.size}; },
                        [&](const action::Draw& draw) { names = {draw.size}; },
                        [&](const action::View& view) { names = {view.variable}; },
                        [&](const action::Extend& extend) { names = {extend.variable}; },
                        [&](const action::Assign& assign) {
                          std::ranges::copy(assign.sizes | std::views::keys,
                                            std::back_inserter(names));
                          for (const action::Assign::Copy& copy : assign.copies) {
                            names.push_back(copy.variable);
                          }
                        },
                        [](const auto&) {}},
             action.kind);
  return names;
}

}  // namespace tunefarm

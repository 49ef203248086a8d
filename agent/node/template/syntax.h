#pragma once

#include "base/json.h"

// The part of Go's text/template that containerd templates use, as a tree.
namespace podstage::go {

struct Operand;
using Command = std::vector<Operand>;  // A value, or a function and its arguments.

// `$k, $v := a | b c`
struct Pipeline {
  Strings variables;
  bool declares = true;  // False for `=`.
  std::vector<Command> commands;
};

struct Operand {
  enum class Kind { literal, variable, function, group };
  Kind kind = Kind::literal;
  Json literal;
  std::string name;  // The cursor is the variable ".".
  Pipeline group;
  Strings fields;  // Read from the value, one after the other.
};

struct Node;
using Nodes = std::vector<Node>;

struct Node {
  enum class Kind { text, print, branch, with, range, include };
  Kind kind = Kind::text;
  int line = 0;
  std::string text;  // Or the included template's name.
  Pipeline pipeline;
  Nodes body;
  Nodes otherwise;
};

[[nodiscard]] Result<Nodes> parse_template(std::string_view text, const std::string& file);

}  // namespace podstage::go

#include "node/template/template.h"

#include "base/text.h"
#include "node/template/functions.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

Result<go::Output> run_on_sample(const std::string& text) {
  const Json data{{"Yes", true},
                  {"Empty", ""},
                  {"Name", "a\"b"},
                  {"Nil", nullptr},
                  {"List", {"x", "y"}},
                  {"Inner", {{"Number", 3}}},
                  {"Map", go::make_map({{"b", "2"}, {"a", "1"}}, "")},
                  {"None", go::make_map({}, "")}};
  return go::run_template(text, "t.tmpl", data, {{"base", "BASE"}});
}

}  // namespace

// The right sides are what Go 1.26's text/template gives.
TEST_CASE("A template gives what Go gives", "[template]") {
  const auto [text, wanted] = GENERATE(table<std::string, std::string>({
      {"a {{ .Yes }} {{.Inner.Number}}", "a true 3"},
      {"a \n {{- .Yes -}} \n b {{-3}}", "atrueb -3"},
      {"{{- /* a }} b */ -}} c{{/**/}}", "c"},
      {"{{ if .Empty }}1{{ else if .Nil }}2{{ else if not .None }}3{{ else }}4{{ end }}", "3"},
      {"{{ with .Inner }}{{ .Number }}{{ $.Yes }}{{ end }}{{ with .Empty }}1{{ else }}{{ .Yes }}{{ end }}",
       "3truetrue"},
      {"{{ with $n := .Inner }}{{ $n.Number }}{{ end }}", "3"},
      {"{{ range $k, $v := .Map }}{{ $k }}={{ $v }}{{ . }},{{ end }}", "a=11,b=22,"},
      {"[{{range $i, $j := .List}}{{if $i}}, {{end}}{{printf \"%q\" .}}{{end}}]", R"(["x", "y"])"},
      {"{{ range $v := .List }}{{ $v }}{{ end }}{{ range .None }}1{{ else }}2{{ end }}", "xy2"},
      {"{{ $a := 1 }}{{ if .Yes }}{{ $a = 2 }}{{ $a := 3 }}{{ end }}{{ $a }}", "2"},
      {"{{ deschemify .Name | printf \"%q %%\" }}", R"("a\"b" %)"},
      {"{{ printf `%s-%d-%t-%v` \"\\t\" 1 false .List }}", "\t-1-false-[x y]"},
      {"{{ and .Nil .Nil.Field | not }} {{ or .Empty \"b\" }} {{ and 1 2 }}", "true b 2"},
      {"{{ eq .Name \"x\" `a\"b` }} {{ ne 1 1 }} {{ gt (len .List) 1 }} {{ le \"b\" \"a\" }}", "true false true false"},
      {"{{ index .List 1 }}{{ index .Map \"a\" }}{{ index .Map \"z\" }}{{ .Map.b }}{{ (.Inner).Number }}", "y123"},
      {"{{ if .Map.z }}1{{ end }}{{ print 1 2 \"a\" 3 }}{{ println \"a\" 1 }}", "1 2a3a 1\n"},
      {"{{ toJson .List }}{{ toJson .Map }}", R"(["x","y"]{"a":"1","b":"2"})"},
      {"{{ template \"base\" . }} } }} {", "BASE } }} {"},
  }));
  CHECK(must(run_on_sample(text)).text == wanted);
}

TEST_CASE("What a template cannot do is told with its line", "[template]") {
  std::string loops;
  for (int level = 0; level < 40; ++level) loops = "{{range $.List}}" + loops + "{{end}}";
  const auto [text, words] = GENERATE_COPY(table<std::string, std::string>({
      {"{{ .Inner.Numbr }}", "did you mean .Number?"},
      {"{{ .Nil.Field }}", "is not set"},
      {"{{ .Inner }}", "cannot be printed"},
      {"{{ .Name | upper }}", "`upper` is not known"},
      {"{{ define \"x\" }}{{ end }}", "does not know `define`"},
      {"{{ if .Yes }}\n\n", "has no `end`"},
      {"{{ end }}", "belongs to no"},
      {"{{ .Yes }", "cannot read this action"},
      {"{{ \"a }}", "cannot read this action"},
      {"{{ }}", "a value is missing"},
      {"{{ $x }}", "$x is not defined"},
      {"{{ eq 1 \"1\" }}", "can be compared"},
      {"{{ index .List 2 }}", "a position in it"},
      {"{{ printf \"%5s\" .Name }}", "printf takes"},
      {"{{ printf \"%\" }}", "fewer values"},
      {"{{ template \"other\" . }}", "no template \"other\""},
      {"{{ " + std::string(100'000, '(') + " }}", "more than 50 levels"},
      {join(Strings(100'000, "{{if 1}}"), ""), "more than 50 levels"},
      {"{{if 0}}" + join(Strings(100'000, "{{else if 0}}"), ""), "more than 50 levels"},
      {loops, "too much work"},
      {"{{$a := `12345678`}}" + join(Strings(60, "{{$a = print $a $a}}"), ""), "too much work"},
      {"{{range .List}}" + std::string(600'000, 'x') + "{{end}}", "limit of 1.0 MiB"},
  }));
  CHECK_THAT(error_of(run_on_sample("first\n" + text)), Contains("t.tmpl:2") && Contains(words));
}

TEST_CASE("Each line of the output knows the template's line", "[template]") {
  CHECK(must(run_on_sample("a\n{{ range .List -}}\nb\n{{ end -}}\n{{ println 1 }}c")).lines ==
        std::vector{1, 3, 3, 5, 5});
}

}  // namespace podstage::test

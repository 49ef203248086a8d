#include "images/runtime/runtimes.h"

#include <archive.h>
#include <archive_entry.h>
#include <rapidcheck.h>

#include "base/files.h"
#include "base/process.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {
namespace {

struct LayerEntry {
  enum Kind { file, folder, symlink, hard_link, device };
  std::string name;
  std::string text;  // A file's content, or a link's target.
  Kind kind = file;
  mode_t mode = 0755;
};
using LayerEntries = std::vector<LayerEntry>;

void write_tar(const fs::path& path, const LayerEntries& entries, int filter = ARCHIVE_FILTER_NONE) {
  const Handle<archive, archive_write_free> writer{archive_write_new()};
  archive_write_set_format_gnutar(writer.get());
  REQUIRE(archive_write_add_filter(writer.get(), filter) == ARCHIVE_OK);
  archive_write_open_filename(writer.get(), path.c_str());
  for (const LayerEntry& entry : entries) {
    const Handle<archive_entry, archive_entry_free> header{archive_entry_new()};
    const std::array<mode_t, 5> types{AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFREG, AE_IFCHR};
    archive_entry_set_pathname(header.get(), entry.name.c_str());
    archive_entry_set_mode(header.get(), types.at(entry.kind) | entry.mode);
    archive_entry_set_size(header.get(), entry.kind == LayerEntry::file ? std::ssize(entry.text) : 0);
    if (entry.kind == LayerEntry::symlink) archive_entry_set_symlink(header.get(), entry.text.c_str());
    if (entry.kind == LayerEntry::hard_link) archive_entry_set_hardlink(header.get(), entry.text.c_str());
    REQUIRE(archive_write_header(writer.get(), header.get()) == ARCHIVE_OK);
    archive_write_data(writer.get(), entry.text.data(), entry.text.size());
  }
}

struct RuntimeNode {
  const std::string id = "v1.34.10-rke2r1-fe89526eb274";
  const Layout layout;
  const ScratchDir node;
  const ScratchDir blobs;
  const Runtimes runtimes{node.root(), layout};
  const fs::path folder = node / runtimes.folder(id);

  [[nodiscard]] RuntimeImage image(const std::vector<LayerEntries>& layers, int filter = ARCHIVE_FILTER_NONE) const {
    RuntimeImage made{.reference = "index.docker.io/rancher/rke2-runtime:v1", .id = "sha256:one", .source = "a.tar"};
    for (const LayerEntries& entries : layers) {
      write_tar(made.layers.emplace_back(blobs / std::to_string(made.layers.size())), entries, filter);
    }
    return made;
  }
  [[nodiscard]] Result<> unpack(const std::vector<LayerEntries>& layers) const {
    return runtimes.unpack(id, image(layers), {});
  }
  void add(const std::string& other) const { must(runtimes.unpack(other, image({{{"bin/runc", other}}}), {})); }
  [[nodiscard]] Strings ids() const { return must(list_directory(node / layout.runtimes())); }
  [[nodiscard]] std::string read(const fs::path& name) const { return must(read_file(folder / name)); }
  [[nodiscard]] mode_t mode(const fs::path& name) const { return stat_path(folder / name).value().st_mode & 07777; }
};

}  // namespace

TEST_CASE_METHOD(RuntimeNode, "Staged layers become the runtime only of the image that has them", "[runtime]") {
  const RuntimeImage both = image({{{"bin/runc", "lower"}}, {{"bin/runc", "upper"}}});

  SECTION("its own are not read again") {
    auto staged = must(runtimes.stage(both.layers, {}));
    for (const fs::path& layer : both.layers) fs::remove(layer);
    must(runtimes.unpack(id, both, {}, std::move(staged)));
    CHECK(read("bin/runc") == "upper");
  }
  SECTION("another image's are dropped") {
    must(runtimes.unpack(id, both, {}, must(runtimes.stage({both.layers.front()}, {}))));
    CHECK(read("bin/runc") == "upper");
    CHECK(ids() == Strings{id});
  }
  SECTION("unused ones leave nothing") {
    must(runtimes.stage(both.layers, {}));
    CHECK(ids().empty());
  }
}

TEST_CASE_METHOD(RuntimeNode, "A runtime is /bin and /charts with RKE2's modes, in any compression", "[runtime]") {
  const int filter = GENERATE(ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_BZIP2,
                              ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_LZ4);
  const LayerEntries layer{{"./", "", LayerEntry::folder},
                           {"./bin/", "", LayerEntry::folder, 0700},
                           {"./bin/runc", "runc", LayerEntry::file, 06777},
                           {"/bin/größe", "text", LayerEntry::file, 0},
                           {"bin/\xff", "not UTF-8"},
                           {"bin/null", "", LayerEntry::device},
                           {"charts/a.yaml", "chart", LayerEntry::file, 0666},
                           {"etc/passwd", "ignored"},
                           {"binary", "ignored"}};
  must(runtimes.unpack(id, image({layer, {}}, filter), {}));
  CHECK(must(list_directory(folder)) == Strings{".extracted", ".podstage.json", "bin", "charts"});
  CHECK(must(list_directory(folder / "bin")) == Strings{"größe", "runc", "\xff"});
  CHECK(read("bin/runc") == "runc");
  CHECK(read(".extracted") == "index.docker.io/rancher/rke2-runtime:v1");
  CHECK(std::vector{mode(""), mode("bin"), mode("bin/runc"), mode("bin/größe"), mode("charts/a.yaml")} ==
        std::vector<mode_t>{0755, 0755, 0755, 0755, 0644});
  CHECK(runtimes.is_complete(id));
  must(runtimes.verify(id));
}

TEST_CASE_METHOD(RuntimeNode, "Higher layers replace and hide what lower ones hold", "[runtime]") {
  must(unpack({
      {{"bin/a", "old"},
       {"bin/gone", "x"},
       {"bin/tree/deep/x", "x"},
       {"bin/was-folder/x", "x"},
       {"bin/was-file", "x"},
       {"charts/old", "x"},
       {"charts/sub/old", "x"}},
      {{"bin/a", "new"},
       {"bin/.wh.gone"},
       {"bin/.wh.tree"},
       {"bin/was-folder", "file"},
       {"bin/was-file/x", "x"},
       {"bin/same-layer", "stays"},
       {"bin/.wh.same-layer"},
       {"charts/sub/new", "x"},
       {"charts/.wh..wh..opq"}},
  }));
  CHECK(must(list_directory(folder / "bin")) == Strings{"a", "same-layer", "was-file", "was-folder"});
  CHECK(read("bin/a") == "new");
  CHECK(read("bin/was-folder") == "file");
  CHECK(must(list_directory(folder / "charts")) == Strings{"sub"});
  CHECK(must(list_directory(folder / "charts/sub")) == Strings{"new"});
}

TEST_CASE_METHOD(RuntimeNode, "Links keep their meaning across layers", "[runtime]") {
  must(unpack({
      {{"bin/a", "first"},
       {"bin/hard", "./bin/a", LayerEntry::hard_link},
       {"bin/soft", "a", LayerEntry::symlink},
       {"bin/dangling", "/nowhere", LayerEntry::symlink},
       {"usr/x", "x"},
       {"bin/foreign", "usr/x", LayerEntry::hard_link}},
      {{"bin/a", "second"}},
  }));
  CHECK(read("bin/hard") == "first");
  CHECK(read("bin/soft") == "second");
  CHECK(must(list_directory(folder / "bin")) == Strings{"a", "dangling", "hard", "soft"});
  CHECK(runtimes.is_complete(id));
}

TEST_CASE_METHOD(RuntimeNode, "A layer that reaches outside is refused, and leaves nothing", "[runtime]") {
  const auto [layer, complaint] = GENERATE(table<LayerEntries, std::string>({
      {{{"bin/../../x", "x"}}, "leads out of the image"},
      {{{"bin/x", "../../x", LayerEntry::hard_link}}, "leads out of the image"},
      {{{"bin/up", "../..", LayerEntry::symlink}, {"bin/up/x", "x"}}, "through the link"},
      {{{"bin/up", "../..", LayerEntry::symlink}, {"bin/x", "bin/up/x", LayerEntry::hard_link}},
       "not a file of the image"},
      {{{"bin", "..", LayerEntry::symlink}}, "/bin is not a folder"},
      {{{"usr/bin/runc", "x"}}, "it has no /bin"},
  }));
  CHECK_THAT(error_of(unpack({layer})), Contains("from a.tar") && Contains(complaint));
  CHECK(ids().empty());
}

TEST_CASE_METHOD(RuntimeNode, "No mix of names, links and whiteouts touches anything outside", "[runtime]") {
  node.write("outside/a", "untouched");
  const auto before = node.snapshot("outside");
  const std::string outside = node / "outside";
  const auto entry = rc::gen::build<LayerEntry>(
      rc::gen::set(&LayerEntry::name,
                   rc::gen::element<std::string>("bin/a", "bin/b", "bin/a/a", "bin/b/a", "bin/a/.wh.a", "bin/.wh.a",
                                                 "bin/a/.wh..wh..opq", "bin/.wh...", ".wh.bin")),
      rc::gen::set(&LayerEntry::text, rc::gen::elementOf(Strings{outside, outside + "/a", "bin/a", "bin/a/a", "b"})),
      rc::gen::set(&LayerEntry::kind,
                   rc::gen::element(LayerEntry::file, LayerEntry::folder, LayerEntry::symlink, LayerEntry::hard_link)));
  CHECK(rc::check([&] {
    const auto layer = rc::gen::resize(4, rc::gen::container<LayerEntries>(entry));
    const auto unpacked = unpack({*layer, *layer});
    RC_ASSERT(!unpacked || runtimes.verify(id).has_value());
    RC_ASSERT(node.snapshot("outside") == before);
  }));
}

TEST_CASE_METHOD(RuntimeNode, "A failed unpacking leaves the folder that was there", "[runtime]") {
  add(id);
  const auto before = node.snapshot();
  const RuntimeImage next = image({{{"bin/runc", std::string(100'000, 'x')}}});
  std::stop_source stop;
  SECTION("a truncated layer") { fs::resize_file(next.layers[0], 50'000); }
  SECTION("a layer that is no tar file") { blobs.write(next.layers[0].filename(), std::string(2000, '?')); }
  SECTION("a stop request") { stop.request_stop(); }
  CHECK_THAT(error_of(runtimes.unpack(id, next, stop.get_token())), Contains("layer 1: "));
  CHECK(node.snapshot() == before);
}

TEST_CASE_METHOD(RuntimeNode, "What a crash left is replaced", "[runtime]") {
  node.write(layout.runtimes() / ".podstage-staging/bin/stale", "x");
  node.write(runtimes.download_folder() / "blob", "x");
  node.write(runtimes.folder(id) / "bin/half", "x");
  CHECK_FALSE(runtimes.is_complete(id));
  add(id);
  CHECK(ids() == Strings{id});
  CHECK(must(list_directory(folder / "bin")) == Strings{"runc"});
}

TEST_CASE_METHOD(RuntimeNode, "Damage to a runtime is found", "[runtime]") {
  must(unpack({{{"bin/runc", "runc"}}}));
  SECTION("a missing file makes it incomplete") {
    fs::remove(folder / "bin/runc");
    CHECK_FALSE(runtimes.is_complete(id));
    CHECK_THAT(error_of(runtimes.verify(id)), Contains("bin/runc is missing"));
  }
  SECTION("a changed one is only reported, as it may be the operator's patch") {
    node.write(runtimes.folder(id) / "bin/runc", "RUNC");
    CHECK(runtimes.is_complete(id));
    CHECK_THAT(error_of(runtimes.verify(id)), Contains("bin/runc has changed"));
  }
  SECTION("a lost execute bit") {
    fs::permissions(folder / "bin/runc", fs::perms::owner_read);
    CHECK_THAT(error_of(runtimes.verify(id)), Contains("bin/runc is not executable"));
  }
  SECTION("in a folder of RKE2's, the programs must be there") {
    fs::remove(folder / ".podstage.json");
    CHECK(runtimes.is_complete(id));
    CHECK_THAT(error_of(runtimes.verify(id)), Contains("bin/kubelet is missing") && !Contains("bin/runc"));
  }
}

TEST_CASE_METHOD(RuntimeNode, "Another image under the unpacked tag is a conflict", "[runtime]") {
  CHECK_FALSE(runtimes.conflict(id, "sha256:two", "b.tar"));
  add(id);
  CHECK_FALSE(runtimes.conflict(id, "sha256:one", "b.tar"));
  CHECK_THAT(describe(runtimes.conflict(id, "sha256:two", "b.tar").value()),
             Contains("b.tar: ") && Contains("from a.tar"));
}

TEST_CASE_METHOD(RuntimeNode, "The bin link is switched only to a complete runtime, and only once", "[runtime]") {
  const fs::path link = node / layout.bin();
  CHECK_THAT(error_of(runtimes.activate(id)), Contains("not complete"));
  CHECK_FALSE(runtimes.active());
  add(id);
  SECTION("a new link is relative") {
    CHECK(must(runtimes.activate(id)));
    CHECK(fs::read_symlink(link) == "data/" + id + "/bin");
  }
  SECTION("RKE2's absolute link stays") { fs::create_symlink(runtimes.folder(id) / "bin", link); }
  SECTION("a real folder is kept under another name") {
    node.write(layout.bin() / "tool", "mine");
    node.write(layout.data_dir / "bin.saved", "earlier");
    CHECK(must(runtimes.activate(id)));
    CHECK(node.read(layout.data_dir / "bin.saved-2/tool") == "mine");
  }
  const auto before = node.snapshot();
  CHECK_FALSE(must(runtimes.activate(id)));
  CHECK(node.snapshot() == before);
  CHECK(runtimes.active() == id);
  CHECK(runtimes.active_release() == "v1.34.10+rke2r1");
}

TEST_CASE_METHOD(RuntimeNode, "Old runtimes are retired, but none that may be needed", "[runtime]") {
  const std::string old = "v1.30.1-rke2r1-a", shim = "v1.30.2-rke2r1-a", running = "v1.30.3-rke2r1-a",
                    previous = "v1.30.5-rke2r1-a", next = "v1.35.0-rke2r1-a";
  for (const std::string& each : {old, shim, running, previous, id, next}) add(each);
  node.write(layout.runtimes() / "notes/mine", "x");
  node.write("/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/1/shim-binary-path",
             (runtimes.folder(shim) / "bin/containerd-shim-runc-v2").native());
  const fs::path program = node / runtimes.folder(running) / "bin/sleep";
  fs::copy_file("/bin/sleep", program);
  const Child child = must(Child::start({{program, "600"}}));
  CHECK(must(runtimes.retire()).empty());
  for (const std::string& each : {old, previous, id}) must(runtimes.activate(each));

  CHECK(must(runtimes.retire()) == Strings{old});
  CHECK(ids() == Strings{"notes", shim, running, previous, id, next});
}

}  // namespace podstage::test

#pragma once

#include <stop_token>

#include "base/layout.h"
#include "base/report.h"
#include "base/root.h"
#include "images/runtime/extract.h"

namespace podstage {

// A runtime image whose blobs are on disk, and verified.
struct RuntimeImage {
  std::string reference;         // Fully qualified, for `.extracted`.
  std::string id;                // The digest of its config, which is the same in every archive format and registry.
  std::string source;            // The archive or registry that it came from, for messages.
  std::vector<fs::path> layers;  // This process's paths, lowest layer first; tar files of any compression.
};

// Layers that are extracted and synced, but are no runtime yet. Unless they become one, they go with the object.
struct StagedLayers {
  explicit StagedLayers(fs::path place) : folder(std::move(place)) {}
  StagedLayers(const StagedLayers&) = delete;
  StagedLayers& operator=(const StagedLayers&) = delete;
  ~StagedLayers();

  fs::path folder;
  std::vector<fs::path> layers;
  Fingerprints files;
};

// The folders <data-dir>/data/<id>, and the `bin` link that picks one.
class Runtimes {
 public:
  Runtimes(Root root, Layout layout) : root_(std::move(root)), layout_(std::move(layout)) {}

  // As the node sees it.
  [[nodiscard]] fs::path folder(const std::string& id) const { return layout_.runtimes() / id; }
  // Where a pull keeps its blobs, until a runtime is unpacked.
  [[nodiscard]] fs::path download_folder() const { return layout_.runtimes() / ".podstage-download"; }

  // RKE2's test, and no file that podstage unpacked has gone. Reads no program.
  [[nodiscard]] bool is_complete(const std::string& id) const;
  // Also compares each file with its checksum; of a folder that RKE2 unpacked, it can only look for the programs.
  [[nodiscard]] Result<> verify(const std::string& id) const;
  // The complaint, if the folder was unpacked from another image than the one that `source` holds under its tag.
  [[nodiscard]] std::optional<Error> conflict(const std::string& id, const std::string& image_id,
                                              const std::string& source) const;
  // The folder that `bin` leads to, and the release in that folder's name, such as "v1.34.10+rke2r1".
  [[nodiscard]] std::optional<std::string> active() const;
  [[nodiscard]] std::optional<std::string> active_release() const;
  // Whether `bin` really leads into that folder, and not into one of the same name elsewhere.
  [[nodiscard]] bool is_active(const std::string& id) const;
  // The image that the active one was unpacked from, fully qualified.
  [[nodiscard]] std::optional<std::string> active_image() const;

  // The folder appears whole and synced, or not at all; an incomplete one is replaced. Never touches `bin`.
  // `staged` spares the extraction, if it is of the image's layers.
  [[nodiscard]] Result<> unpack(const std::string& id, const RuntimeImage& image, const std::stop_token& stop,
                                std::unique_ptr<StagedLayers> staged = {}) const;
  // The long part of unpack(), for layers whose image is not known for certain yet. One at a time.
  [[nodiscard]] Result<std::unique_ptr<StagedLayers>> stage(const std::vector<fs::path>& layers,
                                                            const std::stop_token& stop) const;
  // Points `bin` at a complete runtime, atomically. True if that was a change.
  [[nodiscard]] Result<bool> activate(const std::string& id, const Reporter& reporter = {}) const;
  // Removes what a crash left, and every runtime but the active one, the one before it, those that a live shim uses
  // and those of a later release (they were preloaded). Returns their ids.
  [[nodiscard]] Result<Strings> retire() const;

 private:
  Root root_;
  Layout layout_;
};

}  // namespace podstage

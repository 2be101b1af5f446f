#include "wheel/deflate_cache.hpp"

namespace felloe::wheel {
namespace {

constexpr std::string_view format = "deflated member 1";

/// Hashes and writes on a thread of its own, since the one that writes the wheel has enough to do.
class Recorder {
 public:
  Recorder(const store::Store& store, const Work& work) : store_(store), work_(work) {}

  void write(std::string_view bytes) {
    attempt([&] {
      if (!blob_) blob_.emplace(store_);
      if (!helper_) helper_.emplace(1);
      helper_->submit([this, copy = std::string(bytes)] {
        blob_->write(copy);
        return [] {};
      });
    });
  }

  void commit(const Digest& key, const zip::Entry& entry, const std::string& record_hash) {
    attempt([&] {
      helper_->drain();
      store_.put_entry(key, {.blobs = {blob_->commit()},
                             .data = Value::table({{"kind", format},
                                                   {"compressed_size", entry.compressed_size},
                                                   {"crc", entry.crc},
                                                   {"record_hash", record_hash}})});
    });
  }

 private:
  void attempt(const std::function<void()>& step) {
    if (failed_) return;
    try {
      step();
    } catch (const Error& error) {
      failed_ = true;
      helper_.reset();
      blob_.reset();
      work_.warn({.message = fmt::format("a graft is not cached: {}", error.what()),
                  .fix = error.first().fix});
    }
  }

  const store::Store& store_;
  const Work& work_;
  std::optional<store::Store::BlobWriter> blob_;
  std::optional<OrderedPool> helper_;
  bool failed_ = false;
};

}  // namespace

Digest deflate_key(const Digest& content, const zip::Compression& compression) {
  return Sha256().field(format).field(compression.fingerprint()).field(content).hex();
}

std::optional<Deflated> find_deflated(const store::Store& store, const Digest& key) {
  const auto entry = store.read_entry(key);
  if (!entry || entry->blobs.size() != 1) return std::nullopt;
  store.keep_entry(key);
  return Deflated{entry->blobs.front(),
                  static_cast<std::uint64_t>(entry->data["compressed_size"].integer()),
                  static_cast<std::uint32_t>(entry->data["crc"].integer()),
                  entry->data["record_hash"].string()};
}

zip::Tap store_deflated(const store::Store& store, const Digest& key,
                        std::shared_ptr<const std::string> record_hash, const Work& work) {
  const auto recorder = std::make_shared<Recorder>(store, work);
  return {.bytes = [recorder](std::string_view bytes) { recorder->write(bytes); },
          .done = [recorder, key, hash = std::move(record_hash)](
                      const zip::Entry& entry) { recorder->commit(key, entry, *hash); }};
}

}  // namespace felloe::wheel

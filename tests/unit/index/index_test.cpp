// Each command is stopped, or overtaken by a whole other one, before each of its steps in turn.
#include "index/index.hpp"

#include <gmock/gmock.h>

#include <mutex>

#include "base/threads.hpp"
#include "index/pages.hpp"
#include "index/verify.hpp"
#include "store/tree.hpp"

namespace felloe::index {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

/// A real folder, with a call before each access. Only one access is under way at a time.
class Stepped final : public Storage {
 public:
  Stepped(const fs::path& root, std::function<void()> step)
      : real_(make_folder_storage(root)), step_(std::move(step)) {}

  std::string url() const override { return real_->url(); }
  Strings page_names(const std::string& folder) const override { return real_->page_names(folder); }
  std::optional<Stored> read(const std::string& name) const override {
    return stepped([&] { return real_->read(name); });
  }
  std::optional<std::uint64_t> size_of(const std::string& name) const override {
    return stepped([&] { return real_->size_of(name); });
  }
  std::optional<Digest> hash_of(const std::string& name) const override {
    return stepped([&] { return real_->hash_of(name); });
  }
  Strings list(const std::string& folder) const override {
    return stepped([&] { return real_->list(folder); });
  }
  bool swap(const std::string& name, const std::optional<Stored>& expected,
            const std::string& text) const override {
    return stepped([&] { return real_->swap(name, expected, text); });
  }
  void put(const std::string& name, const File& file, const Digest& digest,
           const std::function<void()>& check) const override {
    stepped([&] { real_->put(name, file, digest, check); });
  }
  void remove(const std::string& name) const override {
    stepped([&] { real_->remove(name); });
  }

 private:
  template <typename Access>
  std::invoke_result_t<Access> stepped(Access access) const {
    const std::scoped_lock lock(mutex_);
    step_();
    return access();
  }

  std::unique_ptr<Storage> real_;
  std::function<void()> step_;
  mutable std::mutex mutex_;
};

using Act = std::function<void(const Index&)>;

class Races : public testing::Test {
 protected:
  Candidate wheel(const std::string& version, const std::string& bytes = "bytes") const {
    const fs::path path = folder_.path() / (version + bytes);
    if (!is_file(path)) write_file(path, version + bytes);
    return {path,
            *file_status(path),
            "Name: demo\n",
            {.project = "demo",
             .version = version,
             .file = "demo-" + version + "-py3-none-any.whl",
             .sha256 = sha256_file(path),
             .size = file_status(path)->size,
             .metadata_sha256 = sha256("Name: demo\n")}};
  }

  Act add(const std::string& version, const std::string& channel,
          const std::string& bytes = "bytes") const {
    return [channel, one = wheel(version, bytes)](const Index& to) { to.add({one}, {channel}); };
  }

  static void prune(const Index& index) { index.prune("nightly", 1, false); }
  static void promote(const Index& index) { index.promote({"demo", "1"}, "nightly", "stable"); }

  /// Versions 1 and 2 in nightly.
  void reset() const {
    const fs::path first = folder_.path() / "first";
    if (!is_folder(first)) {
      Index(make_folder_storage(first), {}).add({wheel("1"), wheel("2")}, {"nightly"});
    }
    remove_tree(root_);
    fs::copy(first, root_, fs::copy_options::recursive);
  }

  /// What an installer finds, as CHANNEL/VERSION. Each link has to lead to its bytes.
  Strings offered() const {
    Strings found;
    for (const std::string channel : {"nightly", "stable"}) {
      const fs::path folder = root_ / channel / "any/demo";
      for (const Link& link : links_on(read_file_if_exists(folder / "index.html").value_or(""))) {
        EXPECT_EQ(sha256_file(folder / link.target), link.sha256);
        EXPECT_EQ(sha256_file(folder / metadata_path(link.target)), link.metadata_sha256);
        found.push_back(channel + "/" + split(file_name_of(link.target), '-')[1]);
      }
    }
    return found;
  }

  void expect_settled(const Strings& expected) const {
    EXPECT_THAT(offered(), UnorderedElementsAreArray(expected));
    const Verdict verdict = verify(plain_);
    EXPECT_THAT(collect(verdict.faults, &Diagnostic::message), IsEmpty());
    EXPECT_THAT(collect(verdict.warnings, &Diagnostic::message), IsEmpty());
    EXPECT_EQ(std::ranges::count_if(store::scan_tree(root_ / "files"), &store::TreeEntry::is_file),
              verdict.files);
  }

  static bool succeeds(const Act& act, const Index& index) {
    try {
      act(index);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  /// `expected` is told which of the two have succeeded.
  void overtake(const Act& slow, const Act& fast,
                const std::function<Strings(bool, bool)>& expected) const {
    for (int moment = 0;; ++moment) {
      SCOPED_TRACE(moment);
      reset();
      int steps = 0;
      bool has_fast_succeeded = false;
      const auto step = [&] {
        if (steps++ == moment) has_fast_succeeded = succeeds(fast, plain_);
        offered();
      };
      const bool has_slow_succeeded = succeeds(slow, {std::make_unique<Stepped>(root_, step), {}});
      ASSERT_GT(steps, 1);
      if (steps <= moment) return;
      expect_settled(expected(has_slow_succeeded, has_fast_succeeded));
    }
  }

  void stop(const Act& act, const Strings& expected) const {
    for (int moment = 0;; ++moment) {
      SCOPED_TRACE(moment);
      reset();
      int steps = 0;
      const auto step = [&] {
        if (steps++ >= moment) throw Error("killed");
      };
      if (succeeds(act, {std::make_unique<Stepped>(root_, step), {}})) return;
      offered();
      EXPECT_THAT(collect(verify(plain_).faults, &Diagnostic::message), IsEmpty());
      act(plain_);
      expect_settled(expected);
    }
  }

  /// Memory spares each write the wait for a disk.
  TempFolder folder_{is_folder("/dev/shm") ? fs::path("/dev/shm") : fs::temp_directory_path()};
  fs::path root_ = folder_.path() / "index";
  Index plain_{make_folder_storage(root_), {}};
};

TEST_F(Races, TheSameCommandFinishesWhatAStoppedOneHasLeft) {
  stop(add("3", "stable"), {"nightly/1", "nightly/2", "stable/3"});
  stop(promote, {"nightly/1", "nightly/2", "stable/1"});
  stop(prune, {"nightly/2"});
}

TEST_F(Races, ASlowPublisherSetsNoPageBack) {
  overtake(add("3", "nightly"), add("4", "nightly"),
           [](bool, bool) { return Strings{"nightly/1", "nightly/2", "nightly/3", "nightly/4"}; });
}

TEST_F(Races, PruneRemovesNothingThatAddHasJustListed) {
  const auto both = [](bool, bool) { return Strings{"nightly/2", "stable/1"}; };
  overtake(add("1", "stable"), prune, both);
  overtake(prune, add("1", "stable"), both);
}

TEST_F(Races, APromotionBesidePruneIsWholeOrRefused) {
  const auto after = [](bool is_promoted) {
    return is_promoted ? Strings{"nightly/2", "stable/1"} : Strings{"nightly/2"};
  };
  overtake(promote, prune, [&](bool slow, bool) { return after(slow); });
  overtake(prune, promote, [&](bool, bool fast) { return after(fast); });
}

TEST_F(Races, OfTwoWheelsWithOneNameExactlyOneIsTaken) {
  overtake(add("3", "stable"), add("3", "stable", "other"), [](bool slow, bool fast) {
    EXPECT_NE(slow, fast);
    return Strings{"nightly/1", "nightly/2", "stable/3"};
  });
}

TEST_F(Races, VerifyTakesNoPublishersWorkForAFault) {
  const auto check = [](const Index& index) { EXPECT_TRUE(verify(index).faults.empty()); };
  overtake(check, prune, [](bool, bool) { return Strings{"nightly/2"}; });
}

TEST_F(Races, AFoldersSwapLosesNoUpdate) {
  parallel_for(8, 8, [&](std::size_t writer) {
    for (int round = 0; round < 25; ++round) {
      const std::string line = fmt::format("<{} {}>\n", writer, round);
      update(plain_.storage(), "lines", [&](const std::optional<Stored>& stored) {
        const std::string text = stored.value_or(Stored()).text;
        return contains(text, line) ? text : text + line;
      });
    }
  });
  EXPECT_EQ(std::ranges::count(read_file(root_ / "lines"), '\n'), 200);
  EXPECT_THAT(list_folder(root_ / "records/drafts"), IsEmpty());
}

TEST_F(Races, AWheelThatChangesOnItsWayIsNotPublished) {
  const Candidate changing = wheel("1");
  write_file(changing.path, "something longer");
  EXPECT_THROW(plain_.add({changing}, {}), Error);
  EXPECT_THAT(offered(), IsEmpty());
}

}  // namespace
}  // namespace felloe::index

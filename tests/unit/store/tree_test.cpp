#include "store/tree.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"

namespace felloe::store {
namespace {

TEST(Tree, AnEntryCannotWriteOutsideItsFolder) {
  for (
      const std::string_view files : {
          R"([{"path": "../x", "mode": 448}])",
          R"([{"path": "a", "mode": 448}, {"path": "a/../../x", "mode": 448}])",
          R"([{"path": "up", "mode": 448, "link": ".."}, {"path": "up/x", "mode": 448}])",
          R"([{"path": "up", "mode": 448, "link": ".."}, {"path": "up", "mode": 448}, {"path": "up/x", "mode": 448}])",
      }) {
    const TempFolder folder;
    make_folders(folder.path() / "out");
    SoundBlobs sound;
    const Entry entry{.data = Value::table({{"files", parse_json(files)}})};
    EXPECT_THROW(restore_tree(Store(folder.path() / "cache"), entry, folder.path() / "out", sound),
                 Error)
        << files;
    EXPECT_EQ(list_folder(folder.path()), Strings{"out"});
  }
}

TEST(Tree, AFileThatChangesOnItsWayInLeavesNoEntry) {
  const TempFolder folder;
  make_folders(folder.path() / "out");
  write_file(folder.path() / "out/file", "hashed");
  Tree tree = scan_tree(folder.path() / "out");
  hash_tree(tree, folder.path() / "out");
  write_file(folder.path() / "out/file", "changed");
  const Store store(folder.path() / "cache");
  EXPECT_THROW(put_tree(store, tree, folder.path() / "out"), Error);
  EXPECT_FALSE(is_file(store.blob_path(tree.front().content)));
}

}  // namespace
}  // namespace felloe::store

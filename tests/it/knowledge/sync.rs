//! `dalsegno knowledge`.

use super::*;

#[tokio::test]
async fn a_folder_is_mirrored_and_only_its_own_documents_are_deleted() {
    let mock = Mock::start(|ask| if ask.step == 1 { searcher(ask) } else { answer("六个月[1]") }).await;
    let site = Site::new(&mock, AGENT).await;
    std::fs::create_dir_all(site.path("docs/售后")).unwrap();
    for (path, name) in
        [("docs/售后/保修.PDF", "保修条款.pdf"), ("docs/scan.pdf", "scan.pdf"), ("docs/~$lock.docx", "scan.pdf")]
    {
        std::fs::write(site.path(path), file(name)).unwrap();
    }
    site.write("docs/notes.md", "Old notes.");
    site.write("docs/photo.jpg", "");
    let sync = async |flags: &[&str]| site.run(&[&["knowledge", "sync", "shop", "docs"], flags].concat()).await;
    let first = sync(&[]).await;
    let report = "skipped  photo.jpg\nfailed   scan.pdf: Page 1 was not read: a scan or a picture, with no text to read.\n\
        2 added or replaced, 0 unchanged, 0 deleted, 1 failed\n";
    assert_eq!((first.code, &*first.stdout), (Some(1), report));
    let answered = site.run(&["run", "--agent", "test", "电池保修多久"]).await;
    assert!(answered.stderr.contains("[1] 售后/保修.PDF, page 1: 电池和充电器"), "{answered:?}");

    let server = site.serve().await;
    add_text(&server, "by-hand", "Other notes.").await;
    std::fs::remove_file(site.path("docs/scan.pdf")).unwrap();
    site.write("docs/notes.md", "New notes.");
    let second = sync(&["--reader", "group:staff", "--json"]).await.json();
    assert_eq!([&second["added"], &second["unchanged"], &second["deleted"]], [1, 1, 1]);
    assert_eq!(found(&server, "notes+电池", "name").await, ["by-hand"]);
    let searched = site.run(&["knowledge", "search", "shop", "new", "--group", "staff"]).await;
    assert_eq!(searched.stdout, "[1] notes.md\nNew notes.\n\n");
    assert_eq!(site.sql("SELECT name FROM files").await, [""; 0]);

    std::fs::remove_dir_all(site.path("docs")).unwrap();
    std::fs::create_dir(site.path("docs")).unwrap();
    sync(&[]).await.assert_failed("io", "it has no file");
    assert_eq!(server.get(BASE).await.expect(200)["documents"]["ready"], 3);
}

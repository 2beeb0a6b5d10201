fn main() {
    // These folders are embedded, and cargo would not notice a change in them.
    println!("cargo:rerun-if-changed=migrations");
    println!("cargo:rerun-if-changed=src/console/assets");
}

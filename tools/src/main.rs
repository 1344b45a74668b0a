//! `idxtool` builds, searches and looks after Nostos indexes.

#[global_allocator]
static ALLOCATOR: snmalloc_rs::SnMalloc = snmalloc_rs::SnMalloc;

fn main() -> std::process::ExitCode {
    idxtool::cli::main()
}

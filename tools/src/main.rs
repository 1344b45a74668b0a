//! `idxtool` builds, searches and looks after Nostos indexes.

#[global_allocator]
static ALLOCATOR: nostos_allocator::Allocator = nostos_allocator::reusing();

fn main() -> std::process::ExitCode {
    idxtool::cli::main()
}

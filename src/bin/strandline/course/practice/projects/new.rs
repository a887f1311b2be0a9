//! `new`: makes the empty crate in which a project begins.

use std::fs;
use std::path::{self, Path};

use strandline::json::quoted;

use super::{Project, find};
use crate::cli::terminal::Output;
use crate::cli::{Arguments, Command, Error, Result};
use crate::course::checkout::Checkout;
use crate::course::progress::Progress;

pub const NEW: Command = Command {
    name: "new",
    operands: "PROJECT DIR",
    summary: "Make an empty crate for a project",
    details: "PROJECT is chat, reactor or kv. DIR must be new or empty. In the checkout, it is \
              remembered,\nso that `grade PROJECT` and `watch PROJECT` can build it.",
    flags: &[],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let project = find(arguments.operand(0).unwrap_or_default())?;
    let typed = arguments.operand(1).unwrap_or_default();
    let folder =
        path::absolute(typed).map_err(|why| Error::cannot(format!("use {typed:?}"), &why))?;
    if fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::failure(format!("{typed} is not empty"))
            .advise("Nothing was changed. Name a folder that is new or empty."));
    }
    let checkout = Checkout::here();
    // An installed command may run anywhere, and the checkout that it was built in serves as well.
    let library = match &checkout {
        _ if !project.uses_library => None,
        Ok(checkout) => Some(checkout.root.clone()),
        Err(outside) => {
            let built_in = Checkout::around(Path::new(env!("CARGO_MANIFEST_DIR")));
            Some(built_in.map_err(|_| outside.clone())?.root)
        }
    };
    let main = format!(
        "//! {}. The contract is in the course's {}.\n\nfn main() {{}}\n",
        project.title,
        project.page()
    );
    let files = [
        ("Cargo.toml", manifest(project, library.as_deref())),
        (".gitignore", "/target\n".to_owned()),
        ("src/main.rs", main),
    ];
    fs::create_dir_all(folder.join("src"))
        .and_then(|()| files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
        .map_err(|why| Error::cannot(format!("make {typed}"), &why))?;

    let name = project.name;
    let next = match &checkout {
        Ok(checkout) => {
            Progress::load(checkout)?.note(name, "folder", &folder.to_string_lossy())?;
            format!("cargo run -- grade {name}    (or, on every save: cargo run -- watch {name})")
        }
        Err(_) => format!("strandline grade {name} -- cargo run --    (in that folder)"),
    };
    let main = Path::new(typed).join("src").join("main.rs");
    Output::Stdout.result(format!(
        "Made an empty crate for the project {name}.\n  read  {}\n  edit  {}\n  then  {next}",
        project.page(),
        main.display()
    ))
}

fn manifest(project: &Project, library: Option<&Path>) -> String {
    // A JSON string is also a TOML string.
    let path = library.map(|root| quoted(&root.to_string_lossy()));
    let dependency = path.map(|path| format!("strandline = {{ path = {path} }}\n"));
    format!(
        "[package]\nname = \"my-{}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         [dependencies]\n{}\n\
         # This keeps the crate apart from any workspace around it, such as the course's.\n\
         [workspace]\n",
        project.name,
        dependency.unwrap_or_default()
    )
}

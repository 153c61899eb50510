//! Opens libraries at run time, and finds their symbols one by one.

use std::{
    env, fmt, fs, mem,
    path::{self, Path, PathBuf},
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

/// A shared library that opens when it is first needed, and stays open.
///
/// If its variable (`DNNBIND_<NAME>_DIR`) is set, it comes from that folder and no other.
/// Otherwise the system's loader looks for it. A failure is not remembered.
#[derive(Debug)]
pub struct Library {
    file: &'static str,
    siblings: &'static [&'static str],
    variable: &'static str,
    opened: OnceLock<libloading::Library>,
}

impl Library {
    pub(crate) const fn new(
        file: &'static str,
        siblings: &'static [&'static str],
        variable: &'static str,
    ) -> Self {
        Self {
            file,
            siblings,
            variable,
            opened: OnceLock::new(),
        }
    }

    /// Opens the library now, so that a failure shows before the first call.
    pub fn load(&self) -> Result<(), Error> {
        self.opened().map(drop)
    }

    /// Whether the library exports `symbol`, which is a link name.
    pub fn exports(&self, symbol: &str) -> Result<bool, Error> {
        Ok(self.find(symbol)?.is_some())
    }

    fn opened(&self) -> Result<&libloading::Library, Error> {
        if let Some(library) = self.opened.get() {
            return Ok(library);
        }
        let library = self.open()?;
        Ok(self.opened.get_or_init(|| library))
    }

    fn open(&self) -> Result<libloading::Library, Error> {
        let Self { file, variable, .. } = self;
        let (path, cure) = match env::var_os(variable).filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                let folder = path::absolute(&folder).unwrap_or(folder.into());
                self.open_siblings(&folder);
                let cure = format!("{variable} must name the folder that holds {file}.");
                (folder.join(file), cure)
            }
            None => {
                let cure = format!("Install it, or set {variable} to the folder that holds it.");
                (PathBuf::from(file), cure)
            }
        };
        // SAFETY: opening runs the library's initialisers. It is the library that these bindings
        // are for, from a place that the system or the user chose, as with ordinary linking.
        unsafe { libloading::Library::new(&path) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            let message = format!("cannot open {}: {cause}. {cure}", path.display());
            Error::new(ErrorKind::LibraryUnavailable, message)
        })
    }

    /// The library opens these by bare name, which finds them only if they are open already.
    fn open_siblings(&self, folder: &Path) {
        let is_sibling = |name: &str| {
            let mut patterns = self.siblings.iter().filter_map(|each| each.split_once('*'));
            patterns.any(|(start, end)| name.starts_with(start) && name.ends_with(end))
        };
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut pending: Vec<_> = entries
            .filter(|e| is_sibling(&e.file_name().to_string_lossy()))
            .collect();
        // Some need others, so go round for as long as that opens more.
        loop {
            let before = pending.len();
            // SAFETY: as for the library itself, of which these are parts.
            pending.retain(|e| {
                unsafe { libloading::Library::new(e.path()) }
                    .map(mem::forget)
                    .is_err()
            });
            if pending.len() == before {
                break;
            }
        }
    }

    fn find(&self, symbol: &str) -> Result<Option<*mut ()>, Error> {
        // SAFETY: only the address is read, which any symbol has.
        let found = unsafe { self.opened()?.get::<*mut ()>(symbol) };
        Ok(found.ok().map(|address| *address).filter(|a| !a.is_null()))
    }
}

/// The address of one function, looked up once.
pub(crate) struct Symbol {
    address: AtomicPtr<()>,
    library: &'static Library,
    name: &'static str,
}

impl Symbol {
    pub(crate) const fn new(library: &'static Library, name: &'static str) -> Self {
        Self {
            address: AtomicPtr::new(ptr::null_mut()),
            library,
            name,
        }
    }

    #[inline]
    pub(crate) fn address(&self) -> Result<*mut (), Error> {
        match self.address.load(Ordering::Acquire) {
            address if address.is_null() => self.look_up(),
            address => Ok(address),
        }
    }

    #[cold]
    fn look_up(&self) -> Result<*mut (), Error> {
        let address = self.library.find(self.name)?.ok_or_else(|| {
            let (file, name) = (self.library.file, self.name);
            let message = format!("{file} has no function {name}. Install a release that has it.");
            Error::new(ErrorKind::SymbolMissing, message)
        })?;
        self.address.store(address, Ordering::Release);
        Ok(address)
    }
}

/// Why a function could not be called. Its message names the cause and the cure.
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, String)>);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The library was not found, or could not be opened.
    LibraryUnavailable,
    /// The library is open, but does not export the function.
    SymbolMissing,
}

impl Error {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new((kind, message)))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

// `main` prints a returned error with `Debug`, and the message is what its reader needs.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

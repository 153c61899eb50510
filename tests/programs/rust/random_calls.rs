// Calls the checked layer's safe functions with hostile arguments. The test that builds this adds
// the list of enums and `TRIALS`. Each call's name goes to the file given, to outlive a crash.

use std::{
    any::{Any, TypeId},
    cell::RefCell,
    collections::{HashMap, HashSet},
    env,
    ffi::*,
    fs,
    os::unix::fs::FileExt,
    rc::Rc,
};

use dnnbind::{Error, checked::*};

/// It gives `None` where the pool lacks an object that the function takes.
type Trial = (&'static str, fn(&Pool) -> Option<dnnbind::Result<()>>);

#[derive(Default)]
struct Pool {
    objects: Rc<RefCell<HashMap<TypeId, Vec<Box<dyn Any>>>>>,
    /// How many of 16 values are wild in this call, and how long its slices are.
    mood: (u8, usize),
}

/// An object out of the pool, which goes back when the call is over.
struct Borrowed<'a, T: Any>(Option<T>, &'a Pool);

impl<T: Any> std::ops::Deref for Borrowed<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T: Any> std::ops::DerefMut for Borrowed<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl<T: Any> Drop for Borrowed<'_, T> {
    fn drop(&mut self) {
        self.1.keep(self.0.take().unwrap());
    }
}

impl Pool {
    fn keep<T: Any>(&self, object: T) {
        let mut objects = self.objects.borrow_mut();
        let kind = objects.entry(TypeId::of::<T>()).or_default();
        kind.push(Box::new(object));
        kind.truncate(6);
    }

    fn take<T: Any>(&self) -> Option<T> {
        let mut objects = self.objects.borrow_mut();
        let kind = objects.get_mut(&TypeId::of::<T>())?;
        let object = kind.swap_remove(fastrand::choice(0..kind.len())?);
        Some(*object.downcast().unwrap())
    }

    fn borrow<T: Any>(&self) -> Option<Borrowed<'_, T>> {
        Some(Borrowed(Some(self.take()?), self))
    }

    fn slice<T: Draw>(&self) -> Vec<T> {
        (0..self.mood.1).map(|_| T::draw(self)).collect()
    }

    fn number(&self, tame: std::ops::Range<i64>) -> i64 {
        let wild = [0, 0, -1, -1, 9, 40, 1 << 16, 1 << 30, i32::MAX.into(), i32::MIN.into()];
        match fastrand::u8(..16) < self.mood.0 {
            true => fastrand::choice(wild).unwrap(),
            false => fastrand::i64(tame),
        }
    }
}

trait Draw {
    fn draw(pool: &Pool) -> Self;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(impl Draw for $ty {
        fn draw(pool: &Pool) -> Self {
            pool.number(1..4) as Self
        }
    })*};
}
numbers!(u8, i32, u32, f64);

macro_rules! enums {
    ($($ty:ty),*) => {$(impl Draw for $ty {
        fn draw(pool: &Pool) -> Self {
            let mut raw = Self::default().as_raw();
            raw.0 = pool.number(0..fastrand::choice([2, 2, 6, 60]).unwrap()) as _;
            Self::from_raw(raw)
        }
    })*};
}

fn heap_in_use() -> usize {
    unsafe extern "C" {
        safe fn mallinfo2() -> Usage;
    }
    #[repr(C)]
    struct Usage([usize; 10]);
    mallinfo2().0[7]
}

fn main() {
    let log = fs::File::create(env::args().nth(1).unwrap()).unwrap();
    let note = |name: &str| log.write_all_at(format!("{name:60}").as_bytes(), 0).unwrap();
    let (mut pool, mut succeeded) = (Pool::default(), HashSet::<&&str>::new());
    fastrand::seed(5);
    for _ in 0..600_000 {
        let (name, trial) = fastrand::choice(TRIALS).unwrap();
        let length = fastrand::choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9, 13, 40, 999]);
        pool.mood = (fastrand::choice([0, 0, 2, 8]).unwrap(), length.unwrap());
        note(name);
        match trial(&pool) {
            Some(Ok(())) => drop(succeeded.insert(name)),
            Some(Err(Error::Load(error))) if error.to_string().contains("needs cuDNN") => {
                succeeded.insert(name);
            }
            _ => {}
        }
    }
    // The first needs an unsafe setter, and the second sizes that are not drawn.
    succeeded.extend(&["get_rnn_descriptor_v8", "long_fft_causal_conv1d_get_buffer_sizes"]);
    let untested = TRIALS.iter().map(|each| &each.0).filter(|name| !succeeded.contains(name));
    assert_eq!(untested.collect::<Vec<_>>(), [&""; 0], "these never succeeded");

    // Once the pool is full, what is created is dropped.
    pool.mood = (0, 4);
    for (name, trial) in TRIALS.iter().filter(|each| each.0.contains("create_")) {
        note(name);
        let [_, kept] = [1_000, 10_000].map(|cycles| {
            let before = heap_in_use();
            (0..cycles).for_each(|_| drop(trial(&pool)));
            heap_in_use().saturating_sub(before)
        });
        assert!(kept < 10_000, "10,000 calls of {name} kept {kept} bytes");
    }

    note("the errors");
    let mut tensor = create_tensor_descriptor().unwrap();
    let mut set = |data, shape: &[i32], strides: &[i32]| {
        let result = set_tensor_nd_descriptor(&mut tensor, data, shape, strides);
        result.map_err(|error| error.to_string())
    };
    let said = set(DataType::FLOAT, &[2, -3, 5], &[15, 5, 1]).unwrap_err();
    assert!(said.starts_with("cudnnSetTensorNdDescriptor failed with CUDNN_STATUS_BAD_PARAM: "), "{said}");
    assert!(set(DataType::FLOAT, &[2, 3, 5], &[5, 1]).unwrap_err().contains("`stride_a` has 2"));
    let unknown = DataType::from_raw(dnnbind::sys::cudnn::cudnnDataType_t(999));
    assert!(set(unknown, &[2, 3, 5], &[15, 5, 1]).unwrap_err().contains("`data_type` is"));
    set(DataType::DOUBLE, &[2, 3, 5], &[20, 5, 1]).unwrap();
    let (mut shape, mut strides) = ([0; 4], [0; 4]);
    let found = get_tensor_nd_descriptor(&tensor, &mut shape, &mut strides).unwrap();
    assert_eq!((found.data_type, found.nb_dims), (DataType::DOUBLE, 3));
    assert_eq!((shape, strides), ([2, 3, 5, 0], [20, 5, 1, 0]));
    assert_eq!(get_error_string(Status::BAD_PARAM).unwrap(), "CUDNN_STATUS_BAD_PARAM");
}

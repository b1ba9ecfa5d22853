//! Turns a table's cells into the rows of a machine.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::readings::Role;
use gpnd_data::{
    Batch, Dataset, Encoding, Error, Fault, Preprocessing, RawRows, Result, category_key, limits,
};

/// The slot of a category's value that was never seen.
pub(crate) const UNKNOWN: f64 = -1.0;
/// The same for one that is normal all the same.
const ACCEPTED: f64 = -2.0;

/// What a model of a log takes from a table.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    /// It names the columns, and has each category's values. Its scales are not used.
    pub preprocessing: Preprocessing,
    pub parts: Parts,
    /// Each machine's number, by its name and by the key of that.
    numbers: HashMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parts {
    pub roles: Vec<Role>,
    pub clock: Option<Clock>,
    /// A log of one machine has one, with no name.
    pub machines: Vec<String>,
    /// The columns and keys of the categories' values that an update has added.
    pub accepted: BTreeSet<(usize, String)>,
}

impl Columns {
    /// For the readable rows of `data`. It knows no machine yet.
    pub fn fit(
        data: &Dataset,
        clock: Option<Clock>,
        by: Option<&str>,
        given: &[String],
    ) -> Result<Self> {
        let preprocessing = Preprocessing::fit(data, gpnd_data::ImageSize::AtMost(1))?;
        let is_named = |names: Vec<usize>, name: &String| {
            names.iter().any(|&at| data.columns()[at].name == *name)
        };
        let (by, given) = (
            data.positions(by.as_slice())?,
            data.fitted_positions(given)?,
        );
        let role = |column: &gpnd_data::EncodedColumn| match &column.encoding {
            _ if is_named(by.clone(), &column.name) => Role::Machine,
            Encoding::Category(categories) => Role::Category {
                slots: categories.slots() - 1,
                may_be_new: categories.expects_new() || is_named(given.clone(), &column.name),
            },
            _ if is_named(given.clone(), &column.name) => Role::Given,
            _ => Role::Judged,
        };
        let roles: Vec<Role> = preprocessing.encoding().iter().map(role).collect();
        if !roles.contains(&Role::Judged) {
            return Err(Error::format(
                data.origin().as_ref(),
                "a log needs a column of numbers that is not given",
            ));
        }
        let width = roles
            .iter()
            .map(|role| {
                if let Role::Category { slots, .. } = role {
                    *slots
                } else {
                    1
                }
            })
            .sum::<usize>();
        if width > limits::MAX_LOG_COLUMNS {
            return Err(Error::Limit {
                origin: data.origin().to_owned(),
                quantity: "columns and categories' values, too many for a log, so choose some or give the time as none",
                value: width as u128,
                limit: limits::MAX_LOG_COLUMNS,
            });
        }
        Ok(Self::new(
            preprocessing,
            Parts {
                roles,
                clock,
                machines: Vec::new(),
                accepted: BTreeSet::new(),
            },
        ))
    }

    pub fn new(preprocessing: Preprocessing, parts: Parts) -> Self {
        let names = parts.machines.iter().zip(0..);
        let numbers = names
            .flat_map(|(name, number)| [(category_key(name), number), (name.clone(), number)])
            .collect();
        Self {
            preprocessing,
            parts,
            numbers,
        }
    }

    pub fn name(&self, column: usize) -> &str {
        &self.preprocessing.encoding()[column].name
    }

    pub fn by(&self) -> Option<usize> {
        self.parts
            .roles
            .iter()
            .position(|&role| role == Role::Machine)
    }

    /// The number of the machine with this name, if it knows one.
    pub fn machine(&self, name: &str) -> Option<usize> {
        self.numbers
            .get(name)
            .or_else(|| self.numbers.get(&category_key(name)))
            .copied()
    }

    pub fn add_machine(&mut self, name: &str) -> usize {
        let number = self.parts.machines.len();
        self.parts.machines.push(name.to_owned());
        self.numbers
            .extend([(category_key(name), number), (name.to_owned(), number)]);
        number
    }

    /// Writes each category's slot among a row's raw `values`, and gives its machine's number, if it is known.
    pub fn encode<T: AsRef<str>>(
        &self,
        values: &mut [f64],
        text: impl Fn(usize) -> T,
    ) -> Option<usize> {
        let mut machine = Some(0);
        for (at, (column, role)) in self
            .preprocessing
            .encoding()
            .iter()
            .zip(&self.parts.roles)
            .enumerate()
        {
            match (role, &column.encoding) {
                (Role::Machine, _) => {
                    machine = self.machine(text(at).as_ref());
                    values[at] = machine.map_or(UNKNOWN, |_| 0.0);
                }
                (&Role::Category { slots, may_be_new }, Encoding::Category(categories))
                    if !values[at].is_nan() =>
                {
                    let is_accepted = || {
                        self.parts
                            .accepted
                            .contains(&(at, category_key(text(at).as_ref())))
                    };
                    values[at] = match categories.slot(text(at).as_ref()) {
                        slot if slot < slots => slot as f64,
                        _ if may_be_new || is_accepted() => ACCEPTED,
                        _ => UNKNOWN,
                    };
                }
                _ => {}
            }
        }
        machine
    }

    /// Whether a `column`'s encoded `value` is a machine or a category that was never seen.
    pub fn is_unknown(&self, column: usize, value: f64) -> bool {
        value == UNKNOWN && !matches!(self.parts.roles[column], Role::Judged | Role::Given)
    }

    /// The model's clock, if `data` has its column.
    pub fn clock_of(&self, data: &Dataset) -> Option<&Clock> {
        let has_column = |clock: &&Clock| {
            data.array_shape().is_none() && data.positions(&clock.columns()).is_ok()
        };
        self.parts.clock.as_ref().filter(has_column)
    }

    pub fn times(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.clock_of(data)
            .map_or(Ok(vec![f64::NAN; data.len()]), |clock| clock.read(data))
    }
}

/// Reads the raw values of one dataset's rows.
#[derive(Debug)]
pub(crate) struct Reader {
    pub raw: RawRows,
    /// With the position of its column.
    clock: Option<(Clock, usize)>,
}

impl Reader {
    pub fn new(raw: RawRows, data: &Dataset, clock: Option<&Clock>) -> Result<Self> {
        let clock = clock
            .map(|clock| Ok::<_, Error>((clock.clone(), data.positions(&[&clock.column])?[0])));
        Ok(Self {
            raw,
            clock: clock.transpose()?,
        })
    }

    /// A cell that should give the row's `time` and does not is a fault too.
    pub fn read(
        &self,
        batch: &Batch,
        index: usize,
        time: f64,
        values: &mut [f64],
    ) -> Result<(), Fault> {
        self.raw.read(batch, index, values)?;
        match self.clock.as_ref().filter(|_| time.is_nan()) {
            Some((clock, position)) => batch
                .text(index, *position)
                .map_or(Ok(()), |text| Err(clock.fault(&text))),
            None => Ok(()),
        }
    }
}

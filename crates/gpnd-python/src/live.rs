//! [`gpnd_core::Live`].

use crate::dataset::Dataset;
use crate::detector::Detector;
use crate::error::Result;
use crate::results::{self, Results};
use pyo3::prelude::*;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[pyclass(frozen, module = "gpnd._native")]
pub struct Live {
    detector: Detector,
    live: Arc<Mutex<gpnd_core::Live>>,
}

fn locked(live: &Mutex<gpnd_core::Live>) -> MutexGuard<'_, gpnd_core::Live> {
    live.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Live {
    pub fn new(detector: &Detector, live: gpnd_core::Live) -> Self {
        Self {
            detector: Detector(detector.0.clone()),
            live: Arc::new(live.into()),
        }
    }
}

#[pymethods]
impl Live {
    /// As the detector's own. Events are always found.
    fn score(
        &self,
        samples: &Dataset,
        wanted: [bool; 3],
        keeps_going: bool,
        show: &Bound<PyAny>,
    ) -> Result<Results> {
        let (samples, live) = (samples.0.clone(), self.live.clone());
        self.detector.run(show, move |detector, _| {
            let (mut results, mut live) =
                (Results::new(detector, wanted, keeps_going)?, locked(&live));
            live.inspect(&samples, results.outputs)?
                .into_iter()
                .try_for_each(|result| results.add(result))?;
            results.set_events(live.ended_events());
            Ok(results)
        })
    }

    /// As JSON.
    fn open_events(&self) -> String {
        results::events(&locked(&self.live).open_events())
    }

    /// As JSON, if there is any.
    fn drift(&self) -> Option<String> {
        locked(&self.live)
            .drift()
            .map(|alert| results::drift(alert, &[]))
    }

    fn to_bytes(&self) -> Vec<u8> {
        locked(&self.live).to_bytes()
    }
}

//! Lets a task follow the download of a model that it waits for.

use std::path::PathBuf;

use dalsegno_core::{LoadingProgress, ModelError, ModelErrorKind};
use tokio::sync::watch;

#[derive(Clone)]
pub enum PreparationStage {
    /// `None` until the size is known.
    Working(Option<LoadingProgress>),
    Ready(PathBuf),
    Failed(ModelError),
}

pub struct Preparation {
    stage: watch::Receiver<PreparationStage>,
    told: Option<LoadingProgress>,
}

impl Preparation {
    pub fn new(stage: watch::Receiver<PreparationStage>) -> Self {
        Self { stage, told: None }
    }

    /// The next progress that is worth telling. `None` once the model is ready, or has failed.
    pub async fn next(&mut self) -> Option<LoadingProgress> {
        let is_news = |stage: &PreparationStage| match stage {
            PreparationStage::Working(progress) => progress.is_some_and(|progress| progress.is_news_after(self.told)),
            PreparationStage::Ready(_) | PreparationStage::Failed(_) => true,
        };
        let PreparationStage::Working(progress) = *self.stage.wait_for(is_news).await.ok()? else { return None };
        self.told = progress;
        progress
    }

    pub async fn finish(mut self) -> Result<PathBuf, ModelError> {
        match self.stage.wait_for(|stage| !matches!(stage, PreparationStage::Working(_))).await.as_deref() {
            Ok(PreparationStage::Ready(file)) => Ok(file.clone()),
            Ok(PreparationStage::Failed(error)) => Err(error.clone()),
            Ok(PreparationStage::Working(_)) | Err(_) => {
                Err(ModelError::new(ModelErrorKind::Unavailable, "its download was stopped"))
            }
        }
    }
}

//! `get_weather`: finds a city with Open-Meteo's geocoding API, then asks its forecast API.
//!
//! The result counts as trusted, so the only outside text in it is the place's name.

use dalsegno_core::{Advice, CallError, ErrorCode, ToolError, json::excerpt};
use futures_util::TryFutureExt;
use reqwest::{Client, RequestBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::{BuiltIn, Properties, Reach, ToolCall};
use crate::{
    config::{Expanded, ToolConfig},
    tools::http::exchange,
};

const MAX_NAME_CHARS: usize = 100;

pub struct GetWeather {
    search: Url,
    forecast: Url,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The city's name alone, such as Paris or 北京.
    city: String,
}

#[derive(Deserialize)]
struct Matches {
    /// Left out when nothing matches.
    #[serde(default)]
    results: Vec<Place>,
}

#[derive(Deserialize)]
struct Place {
    name: String,
    latitude: f64,
    longitude: f64,
    admin1: Option<String>,
    country: Option<String>,
    population: Option<u64>,
}

#[derive(Deserialize)]
struct Forecast {
    current: Current,
    daily: Daily,
}

#[derive(Deserialize)]
struct Current {
    temperature_2m: f64,
    weather_code: u8,
}

/// One value for each day, from today on.
#[derive(Deserialize)]
struct Daily {
    precipitation_probability_max: Vec<Option<serde_json::Number>>,
    #[serde(default)]
    temperature_2m_min: Vec<Option<f64>>,
    #[serde(default)]
    temperature_2m_max: Vec<Option<f64>>,
}

impl BuiltIn for GetWeather {
    const NAME: &str = "get_weather";
    const DESCRIPTION: &str = "Use for the weather in a city now and today. Returns the place found, temperature in °C, \
        conditions and today's chance of rain or snow.";
    const PROPERTIES: Properties = Properties { reach: Reach::Fixed, ..Properties::HARMLESS };
    const SETTINGS: &[&str] = &["geocoding_url", "forecast_url", "cache_seconds"];

    type Arguments = Arguments;

    async fn run(&self, arguments: Arguments, call: &ToolCall<'_>) -> Result<Value, CallError> {
        let place = self.find(call.http, arguments.city.trim()).await?;
        let request = call.http.get(self.forecast.clone());
        let request = request.query(&[("latitude", place.latitude), ("longitude", place.longitude)]).query(&[
            ("current", "temperature_2m,weather_code"),
            ("daily", "precipitation_probability_max,temperature_2m_min,temperature_2m_max"),
            ("timezone", "auto"),
            ("forecast_days", "1"),
        ]);
        let Forecast { current, daily } = fetch(request).await?;
        let probability = daily.precipitation_probability_max.into_iter().next().flatten();
        Ok(json!({
            "place": place.full_name(),
            "temperature_c": current.temperature_2m,
            "conditions": conditions(current.weather_code).ok_or_else(incomplete)?,
            "precipitation_probability_percent": probability.ok_or_else(incomplete)?,
            "low_c": daily.temperature_2m_min.first(),
            "high_c": daily.temperature_2m_max.first(),
            "attribution": "Open-Meteo.com, CC BY 4.0",
        }))
    }

    async fn check(&self) -> Option<Result<(), String>> {
        Some(exchange::probe(&self.search).and_then(|()| exchange::probe(&self.forecast)).await)
    }
}

impl GetWeather {
    pub fn new(entry: &ToolConfig) -> Result<Self, String> {
        Ok(Self {
            search: endpoint(entry.geocoding_url.as_ref(), "https://geocoding-api.open-meteo.com", "search")?,
            forecast: endpoint(entry.forecast_url.as_ref(), "https://api.open-meteo.com", "forecast")?,
        })
    }

    /// Takes the best match that has a known population, since villages share the names of cities.
    async fn find(&self, http: &Client, city: &str) -> Result<Place, CallError> {
        if !(1..=MAX_NAME_CHARS).contains(&city.chars().count()) {
            return Err(ToolError::invalid_arguments(format!("`city` has 1 to {MAX_NAME_CHARS} characters.")).into());
        }
        let is_chinese = city.chars().any(|character| ('\u{3400}'..='\u{9FFF}').contains(&character));
        let language = if is_chinese { "zh" } else { "en" };
        // A Chinese city may be listed with or without 市, "city".
        let respelled = is_chinese.then(|| city.strip_suffix('市').map_or_else(|| format!("{city}市"), str::to_owned));
        let mut village = None;
        for name in std::iter::once(city).chain(respelled.as_deref()) {
            let query = [("name", name), ("language", language), ("count", "10")];
            let Matches { results } = fetch(http.get(self.search.clone()).query(&query)).await?;
            for place in results {
                if place.population.is_some() {
                    return Ok(place);
                }
                village.get_or_insert(place);
            }
        }
        let message = format!("No place is called `{city}`. Try the city's name alone, or its English name.");
        village.ok_or_else(|| ToolError::new(ErrorCode::UnknownCity, message, Advice::ChangeArguments).into())
    }
}

impl Place {
    fn full_name(self) -> String {
        let mut parts: Vec<_> = [Some(self.name), self.admin1, self.country].into_iter().flatten().collect();
        parts.dedup();
        excerpt(&parts.join(", "), MAX_NAME_CHARS)
    }
}

/// Keeps the base's query, which is where a paid plan's `apikey` goes.
fn endpoint(base: Option<&Expanded>, default: &str, name: &str) -> Result<Url, String> {
    let mut url = Url::parse(base.map_or(default, Expanded::expose)).map_err(|error| error.to_string())?;
    url.set_path(&format!("{}/v1/{name}", url.path().trim_end_matches('/')));
    Ok(url)
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, CallError> {
    let text = exchange::send(request).await?.ok_or_else(incomplete)?;
    Ok(serde_json::from_str(&text).map_err(|_| incomplete())?)
}

fn incomplete() -> ToolError {
    ToolError::new(
        ErrorCode::WeatherUnavailable,
        "The weather service's reply lacks the data. Do not guess.",
        Advice::GiveUp,
    )
}

/// The WMO codes that Open-Meteo uses.
fn conditions(code: u8) -> Option<&'static str> {
    Some(match code {
        0 => "clear sky",
        1 => "mainly clear",
        2 => "partly cloudy",
        3 => "overcast",
        45 | 48 => "fog",
        51 | 53 | 55 => "drizzle",
        56 | 57 => "freezing drizzle",
        61 => "light rain",
        63 => "moderate rain",
        65 => "heavy rain",
        66 | 67 => "freezing rain",
        71 => "light snow",
        73 => "moderate snow",
        75 => "heavy snow",
        77 => "snow grains",
        80 | 81 => "rain showers",
        82 => "violent rain showers",
        85 | 86 => "snow showers",
        95 | 97 => "thunderstorm",
        96 | 99 => "thunderstorm with hail",
        _ => return None,
    })
}

// Stacked bars or lines, drawn by uPlot.
import uPlot from "/console/vendor/uplot.js";
import { dateTime, dayOrHour } from "../lib/format.js";
import { html, t, useLayoutEffect, useRef } from "../lib/ui.js";

/**
 * @typedef {object} ChartProps
 * @property {string} title For readers who cannot see it.
 * @property {number[]} x Step numbers, or ms since 1970 if `isTime`.
 * @property {{ label: string, values: (number | null)[] }[]} series
 * @property {(value: number) => string} format
 * @property {boolean} [isTime]
 * @property {boolean} [isShare] Draws lines between 0 and 1, since shares do not add up.
 * @property {(x: number) => void} [onPick]
 */

// A canvas cannot follow the theme, so these are legible on both light and dark.
const COLOURS = ["#6d73ea", "#1fa89a", "#e19a2b", "#d9619b", "#4aa3df", "#8fae3a", "#8a8f9c"];
const AXIS = { stroke: "#808695", font: "11px Arial, sans-serif", ticks: { show: false } };
const GRID = { stroke: "#80869526", width: 1 };
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10].flatMap((power) => [power, 2 * power, 5 * power]);
/** @type {uPlot.Axis} */
const TIME_AXIS = { space: 70, values: (_plot, ticks) => ticks.map(dayOrHour) };
const HEIGHT = 170;

/** Each series is drawn as the sum of itself and all later ones, which then cover its lower part. @param {ChartProps} props */
function plotData({ x, series, isShare }) {
  const stacked = (/** @type {number} */ from) =>
    x.map((_, at) => series.slice(from).reduce((sum, { values }) => sum + (values[at] ?? 0), 0) || null);
  return /** @type {uPlot.AlignedData} */ ([x, ...series.map(({ values }, index) => (isShare ? values : stacked(index)))]);
}

/** @param {{ current: ChartProps }} latest @returns {Omit<uPlot.Options, "width">} */
function plotOptions(latest) {
  const { series, format, isTime = false, isShare } = latest.current;
  const halfBar = () => (latest.current.x[1] - latest.current.x[0] || 1) / 2;
  /** @type {(index: number) => uPlot.Series.Value} */
  const legendValue = (index) => (_plot, _sum, _series, at) => {
    const value = at === null ? null : latest.current.series[index].values[at];
    return value == null ? "" : format(value);
  };
  const bars = { paths: uPlot.paths.bars?.({ size: [0.75, 36] }), width: 0, points: { show: false } };
  return {
    height: HEIGHT,
    ms: 1,
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { time: isTime, range: () => [latest.current.x[0] - halfBar(), (latest.current.x.at(-1) ?? 0) + halfBar()] },
      y: { range: (_plot, _min, max) => [0, isShare ? 1.05 : (max || 1) * 1.1] },
    },
    axes: [
      { ...AXIS, grid: { show: false }, size: 24, ...(isTime ? TIME_AXIS : { incrs: WHOLE_STEPS }) },
      { ...AXIS, grid: GRID, size: 52, values: (_plot, ticks) => ticks.map(format), ...(!isShare && { incrs: WHOLE_STEPS }) },
    ],
    series: [
      isTime ? { label: t("From"), value: (_plot, ms) => (ms ? dateTime(ms) : "") } : { label: t("Step") },
      ...series.map(({ label }, index) => {
        const colour = COLOURS[index % COLOURS.length];
        const shape = isShare ? { width: 2, spanGaps: true, points: { show: true, size: 5, fill: colour } } : { ...bars, fill: colour };
        return { label, stroke: colour, value: legendValue(index), ...shape };
      }),
    ],
  };
}

/** @param {ChartProps} props */
export function Chart(props) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (box.current);
    const made = new uPlot({ ...plotOptions(latest), width: element.clientWidth }, plotData(props), element);
    made.over.addEventListener("click", () => {
      if (made.cursor.idx != null) latest.current.onPick?.(latest.current.x[made.cursor.idx]);
    });
    const resizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    plot.current = made;
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, [JSON.stringify(props.series.map(({ label }) => label))]);
  useLayoutEffect(() => plot.current?.setData(plotData(props)), [props.series]);

  return html`<div class="chart" role="img" aria-label=${props.title} ref=${box} />`;
}

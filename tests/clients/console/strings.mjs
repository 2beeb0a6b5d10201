// Fails unless every word that the console shows has its Chinese: node tests/clients/console/strings.mjs
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "espree";
import YAML from "yaml";
import { errors, findings, labels, terms } from "../../../src/console/assets/locales/zh/index.js";

const ROOT = join(import.meta.dirname, "../../..");
/** The schemas whose values the console shows through `term`. */
const ENUMS = `Approval BatchStatus Culprit Decision DeliveryStatus DivergenceKind DocumentStatus Effect FeedbackSource FinishReason
  Guard LoadingPhase Repair ResultStatus RolloutStatus Route StageStatus StopReason TaskStatus`.split(/\s+/);
/** The product's name, a command, and the name of the first tenant. */
const SAME_IN_BOTH = /dalsegno( keys create --scope admin)?|^default$/g;
const SHOWN_ATTRIBUTE = /\b(aria-label|title|placeholder|alt|label|verb|hint|legend)="([^"]*)"/g;

const problems = [];
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const filesIn = (folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name));
const placeholders = (text) => [...new Set(text.match(/\{\w+\}/g))].sort().join();

function* nodesOf(node) {
  if (node?.type) yield node;
  if (node && typeof node === "object") for (const child of Object.values(node)) yield* nodesOf(child);
}

/** The words that a template shows as they are. */
function rawWords({ quasis }) {
  const markup = quasis.map(({ value }) => value.raw).join("0");
  const attributes = [...markup.matchAll(SHOWN_ATTRIBUTE)].map((match) => match[2]);
  return [markup.replace(/<[^>]*>/g, " "), ...attributes].flatMap((text) => text.replace(SAME_IN_BOTH, "").match(/[a-z]{2,}/gi) ?? []);
}

const used = new Set();
for (const file of filesIn("src/console/assets").filter((file) => file.endsWith(".js") && !/vendor|locales|language\.js/.test(file))) {
  for (const node of nodesOf(parse(read(file), { ecmaVersion: "latest", sourceType: "module" }))) {
    if (node.type === "CallExpression" && ["t", "pieces"].includes(node.callee.name)) {
      if (node.arguments[0].type === "Literal") used.add(node.arguments[0].value);
      else problems.push(`${file}: the text given to ${node.callee.name}() must be a literal`);
    }
    const words = node.tag?.name === "html" ? rawWords(node.quasi) : [];
    if (words.length) problems.push(`${file}: these words do not pass through t(): ${words.join(" ")}`);
  }
}

function demand(kind, names, table) {
  problems.push(...[...new Set(names)].filter((name) => !table[name]).map((name) => `no Chinese for the ${kind} ${JSON.stringify(name)}`));
}

demand("label", used, labels);
for (const [english, chinese] of Object.entries(labels)) {
  if (!used.has(english)) problems.push(`nothing uses the label ${JSON.stringify(english)}`);
  if (placeholders(english) !== placeholders(chinese)) problems.push(`the Chinese of ${JSON.stringify(english)} has other placeholders`);
}

const { schemas } = YAML.parse(read("openapi.yaml")).components;
demand("term", ENUMS.flatMap((name) => schemas[name].enum ?? schemas[name].anyOf[0].enum), terms);

const [served] = read("crates/core/src/error_code.rs").split("// From the command line.");
const snakeCase = (name) => name.replace(/\B[A-Z]/g, "_$&").toLowerCase();
demand("error", served.match(/(?<=^ {4})[A-Z]\w+(?=,$)/gm).map(snakeCase), errors);

const diagnoses = filesIn("src/eval/diagnosis").flatMap((file) => read(file).match(/(?<=Diagnosis::of\(\s*")\w+/g) ?? []);
demand("finding", diagnoses, findings);
demand("term", diagnoses, terms);

if (problems.length) {
  console.error(problems.join("\n"));
  process.exitCode = 1;
}

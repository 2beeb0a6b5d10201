import { optionalNumber } from "../lib/forms.js";
import { html, t } from "../lib/ui.js";

/** @param {{ budget?: Api.Budget }} props */
export const BudgetFields = ({ budget = {} }) => html`
  <div class="pair">
    <label>${t("Pause at this cost (optional)")}<input name="cost" type="number" min="0" step="any" defaultValue=${budget.cost} /></label>
    <label>${t("Pause at this many tokens (optional)")}<input name="tokens" type="number" min="1" defaultValue=${budget.tokens} /></label>
  </div>`;

/** @param {Record<string, string>} fields @returns {Api.Budget} */
export const readBudget = ({ cost, tokens }) => ({ cost: optionalNumber(cost), tokens: optionalNumber(tokens) });

// What a person does in the console, in order. Each check may use the tasks of those before it.
import { account } from "./checks/account.mjs";
import { actions } from "./checks/actions.mjs";
import { firstVisit } from "./checks/first-visit.mjs";
import { outcomes } from "./checks/outcomes.mjs";
import { pages } from "./checks/pages.mjs";
import { presses } from "./checks/presses.mjs";
import { task } from "./checks/task.mjs";
import { theme } from "./checks/theme.mjs";
import { untrusted } from "./checks/untrusted.mjs";

export const checks = { ...firstVisit, ...task, ...actions, ...untrusted, ...pages, ...presses, ...outcomes, ...theme, ...account };

// What a person does in the console, in order. Each check may use the tasks of those before it.
import { accessibility } from "./checks/accessibility.mjs";
import { account } from "./checks/account.mjs";
import { actions } from "./checks/actions.mjs";
import { agents } from "./checks/agents.mjs";
import { batches } from "./checks/batches.mjs";
import { chinese } from "./checks/chinese.mjs";
import { current } from "./checks/current.mjs";
import { firstVisit } from "./checks/first-visit.mjs";
import { knowledge } from "./checks/knowledge.mjs";
import { outcomes } from "./checks/outcomes.mjs";
import { pages } from "./checks/pages.mjs";
import { presses } from "./checks/presses.mjs";
import { quality } from "./checks/quality.mjs";
import { task } from "./checks/task.mjs";
import { theme } from "./checks/theme.mjs";
import { untrusted } from "./checks/untrusted.mjs";
import { users } from "./checks/users.mjs";

const asOrdinaryKey = { ...firstVisit, ...task, ...actions, ...untrusted, ...pages, ...presses, ...outcomes, ...theme, ...current };
const asAdmin = { ...agents, ...knowledge, ...batches, ...quality, ...users, ...chinese, ...accessibility, ...account };
export const checks = { ...asOrdinaryKey, ...asAdmin };

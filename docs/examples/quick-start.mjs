// Compares the router with always using the best model. The runs are simulated:
// replace `runAgent` with a call to your harness. Pass a number for another seed.
import { createRouter, seededRandom } from 'tier-bandit';

const seed = Number(process.argv[2] ?? 1);
const TASKS = 3000;
const ATTEMPTS = 3;
const PRICE_USD = { haiku: 0.1, sonnet: 0.5, opus: 2 };
// A tier tends to solve the tasks that are easier than its skill. The router never sees either.
const SKILL = {
  formatter: { haiku: 0.95, sonnet: 0.97, opus: 0.98 },
  reviewer: { haiku: 0.1, sonnet: 0.85, opus: 0.92 },
  planner: { haiku: 0.02, sonnet: 0.1, opus: 0.85 },
};
const agents = Object.keys(SKILL);

const random = seededRandom(seed);
const tasks = Array.from({ length: TASKS }, (_, index) => ({
  agent: agents[index % 3],
  difficulty: random(),
}));

function runAgent({ agent, difficulty }, tier) {
  const luck = 0.8 + 0.4 * random();
  return { status: difficulty < SKILL[agent][tier] * luck ? 'completed' : 'error', costUsd: PRICE_USD[tier] };
}

function alwaysOpus(task) {
  let [solved, costUsd] = [false, 0];
  for (let attempt = 0; attempt < ATTEMPTS && !solved; attempt++) {
    const run = runAgent(task, 'opus');
    solved = run.status === 'completed';
    costUsd += run.costUsd;
  }
  return { solved, costUsd };
}

const router = createRouter({ attempts: ATTEMPTS, baseline: 'opus', tolerance: 0.02, seed });
const plans = new Map();
function routed(task) {
  return router.run({ agent: task.agent }, ({ tier, attempt, decision_log }) => {
    if (attempt === 1 && !decision_log.holdout) plans.set(task.agent, decision_log.plan);
    return runAgent(task, tier);
  });
}

async function show(name, solve) {
  let [solved, spendUsd] = [0, 0];
  for (const task of tasks) {
    const result = await solve(task);
    solved += result.solved;
    spendUsd += result.costUsd;
  }
  console.log(`  ${name} solved ${((100 * solved) / TASKS).toFixed(1)}% for $${spendUsd.toFixed(0)}`);
}

console.log(`A simulated harness ran ${TASKS} tasks, with up to ${ATTEMPTS} attempts each.`);
await show('Always opus', alwaysOpus);
await show('The router ', routed);
console.log('The router started from nothing. Its latest plans:');
for (const agent of agents) console.log(`  ${agent}: ${plans.get(agent).join(' → ')}`);

// An agent's whole loop: pick a category, claim a task, pick a subscription, route, grade, record.
// The runs are simulated. Replace `runAgent` with a call to your harness.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRouter, fileStore, gradedReward, signalsFromJournal } from 'tier-bandit';
import { createLeases, createSelector, pickSlot } from 'tier-bandit/selector';

const HOUR_MS = 3_600_000;
const TASK_SHARE = 0.04;

const backlog = {
  code: ['parser', 'cache', 'login', 'export', 'search', 'billing'],
  research: ['queue options', 'slow query', 'licences'],
  cleanup: ['dead flags', 'old branches'],
};
const opened = Date.now() - HOUR_MS;
const slots = [
  { id: 'claude', used: 0.15, windowStart: opened, windowEnd: opened + 5 * HOUR_MS, taskShare: TASK_SHARE },
  { id: 'codex', used: 0, windowStart: opened, windowEnd: opened + 24 * HOUR_MS, taskShare: TASK_SHARE },
];
const tiers = ['claude:haiku', 'codex:gpt-5', 'claude:opus'];

function runAgent({ category, task, tier }) {
  const extras = category === 'code' ? '- Added a regression test\n- Updated the changelog' : '';
  const trouble = tier === 'claude:haiku' ? 'Deferred the edge cases.' : 'Nothing remaining.';
  const journal = `## Deliverables\n- ${task}\n${extras}\n\n## Notes\nNo blockers. ${trouble}`;
  return { journal, costUsd: 0.4 * (1 + tiers.indexOf(tier)) };
}

// Workers that open the same folder share all three.
const baseDir = mkdtempSync(join(tmpdir(), 'work-loop-'));
const store = fileStore({ baseDir });
const selector = createSelector({ store, categories: Object.keys(backlog), seed: 1 });
const leases = createLeases({ store });
const router = createRouter({ store, tiers, seed: 1 });
const holder = `worker-${process.pid}`;

const hasWork = new Set(Object.keys(backlog));
while (hasWork.size > 0) {
  const { category, id, note } = selector.next({ allow: [...hasWork] });

  const lease = leases.claimFirst({ tasks: backlog[category], holder, ttlMs: HOUR_MS });
  if (!lease.granted) {
    hasWork.delete(category);
    continue;
  }

  const { slot } = pickSlot(slots);
  if (slot === null) {
    leases.release(lease);
    break;
  }

  const allow = tiers.filter((pair) => pair.startsWith(`${slot}:`));
  const { tier, decision_log } = router.consult({ agent: category, bin: 'small', allow });
  const { journal, costUsd } = runAgent({ category, task: lease.task, tier, note });
  slots.find((each) => each.id === slot).used += TASK_SHARE;

  const reward = gradedReward(signalsFromJournal(journal));
  router.record({ decisionId: decision_log.id, status: 'completed', quality: reward, costUsd });
  selector.record({ id, reward });

  // Close the task before releasing it, or another worker may take it again.
  backlog[category] = backlog[category].filter((task) => task !== lease.task);
  if (backlog[category].length === 0) hasWork.delete(category);
  leases.release(lease);
  console.log(category.padEnd(9), lease.task.padEnd(14), tier.padEnd(13), reward);
}

console.table(selector.transitions());
rmSync(baseDir, { recursive: true });

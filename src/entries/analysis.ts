export {
  type ArbitrageOptions,
  type ArbitrageProposal,
  analyze,
  DEFAULT_DELEGATE_FILTER,
  DEFAULT_DELTA_PCT,
  DEFAULT_PULL_COUNT_THRESHOLD,
  DEFAULT_STDDEV_THRESHOLD,
  findArmsForSlice,
  TIERS,
} from '../analysis/arbitrage.ts';
export {
  type DiagnoseOptions,
  diagnose,
  type Finding,
  type FindingCode,
} from '../analysis/health/diagnose.ts';
export { type Replay, type ReplayOptions, replay } from '../analysis/replay/replay.ts';
export type { RunRow } from '../analysis/replay/run.ts';
export type { Target } from '../analysis/replay/targets.ts';
export { type SimulateOptions, type Simulation, simulate } from '../analysis/simulate/simulate.ts';
export type { Task } from '../analysis/simulate/task.ts';
export { mean, stddev } from '../core/arms/beta.ts';

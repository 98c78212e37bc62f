export { banditHooks, type Hooks, type HooksOptions } from '../adapters/claude/sdk/bandit-hooks.ts';
export { type QueryOptions, routeQuery } from '../adapters/claude/sdk/route-query.ts';
export type { Grade, RoutingOptions } from '../adapters/routing.ts';

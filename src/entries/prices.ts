export { costOf } from '../adapters/cost-of.ts';
export type { ModelPrice } from '../router/types.ts';

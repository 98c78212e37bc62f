import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const entries = fileURLToPath(new URL('src/entries', import.meta.url));
const SLOW = 'test/**/*.slow.test.ts';

export default defineConfig({
  // Tests import the public names. Child processes resolve the same names to the build in dist.
  resolve: {
    alias: [
      { find: /^tier-bandit$/, replacement: `${entries}/index.ts` },
      { find: /^tier-bandit\/(.+)$/, replacement: `${entries}/$1.ts` },
    ],
  },
  test: {
    // The default leaves one core idle, which on two cores doubles the time.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 180_000,
    projects: [
      { extends: true, test: { name: 'quick', include: ['test/**/*.test.ts'], exclude: [SLOW] } },
      { extends: true, test: { name: 'slow', include: [SLOW] } },
    ],
  },
});

export { type OtelOptions, otelEvents } from '../adapters/otel.ts';

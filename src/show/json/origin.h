#pragma once

#include "analysis/memory/caching.h"
#include "analysis/memory/owners.h"
#include "show/json/json.h"

// The parts that the JSON of several verbs shares.
namespace gpurec::report {

inline Json NameJson(const model::Name* name) {
  return name != nullptr ? Json(name->text) : Json();
}
inline Json OrdinalJson(const model::Device* device) {
  return device != nullptr ? Json(device->ordinal) : Json();
}

inline Json PlaceJson(const model::Path* place) {
  if (place == nullptr) return {};
  const model::Site& site = place->site;
  return {{"zone", NameJson(site.name)},
          {"function", NameJson(site.function)},
          {"file", NameJson(site.file)},
          {"line", site.line != 0 ? Json(site.line) : Json()}};
}

inline Json OriginJson(const model::Origin& origin) {
  Json json = PlaceJson(analysis::PlaceOf(origin));
  if (origin.zones != nullptr) json["zone"] = NameJson(origin.zones->site.name);
  if (origin.module != nullptr) json["module"] = origin.module->name->text;
  return json;
}

// The keys that say which pool is meant, followed by `more`.
inline Json WithPool(const model::Pool& pool, const Json& more) {
  Json json{{"pool", NameJson(pool.name)},
            {"level", pool.level == event::Level::kPool ? "pool" : "backing"},
            {"pid", OrNull(pool.process->pid)},
            {"rank", OrNull(pool.process->rank)},
            {"device", OrdinalJson(pool.device)}};
  json.update(more);
  return json;
}

inline Json WithCached(Json json, const model::Pool& pool, const analysis::CachedPools& cached) {
  json["cached"] = cached.Has(pool);
  return json;
}

inline Json OwnerJson(const analysis::Owner& owner) {
  const auto modules = owner.Modules(&model::Module::name);
  return {{"bytes", owner.bytes},
          {"count", owner.count},
          {"origin", PlaceJson(owner.place)},
          {"module", NameJson(modules.empty() ? nullptr : modules.front().first)},
          {"modules", ArrayOf(modules, [](const auto& held) {
             return Json{{"name", held.first->text}, {"bytes", held.second}};
           })}};
}

}  // namespace gpurec::report

// What the listings take for granted. They are compiled against
// it, and never linked.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <Eigen/Core>

struct Samples {
  std::vector<std::int64_t> ids;
};

struct Stream {
  std::optional<Samples> next();
};

using Loader = std::vector<Samples>;
using Stats = std::map<std::string, float>;
using Texts = std::vector<std::string>;
using Floats = Eigen::ArrayXf;
using Mask = Eigen::ArrayXX<bool>;

Floats score(const Samples& batch);
Floats score_all(const Loader& loader);
float validate();
Floats validation_losses();
int epochs_since_best(float loss);
Eigen::ArrayXXi pad(const Eigen::ArrayXXi& rows, int length,
                    int pad_id);
void train();
Floats train(const Samples& batch, float weight);
void train(const std::string& prompt,
           const std::string& response);
void log(const std::string& name, double value);

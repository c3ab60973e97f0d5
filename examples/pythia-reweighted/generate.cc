// Usage: generate CARD OUTPUT ANALYSIS...
// Makes Main:numberOfEvents Pythia 8 events and analyses them with Rivet.
// Each group of VariationFrag:List becomes a weight of that name.
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "Pythia8/Pythia.h"
#include "Pythia8Plugins/HepMC3.h"
#include "Rivet/AnalysisHandler.hh"

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: generate CARD OUTPUT ANALYSIS...\n";
    return 2;
  }
  Pythia8::Pythia pythia("", false);  // its settings are found through PYTHIA8DATA
  if (!pythia.readFile(argv[1]) || !pythia.init()) return 1;

  Rivet::AnalysisHandler rivet;
  rivet.addAnalyses(std::vector<std::string>(argv + 3, argv + argc));
  HepMC3::Pythia8ToHepMC3 converter;
  converter.set_print_inconsistency(false);
  converter.set_store_weights(false);
  converter.set_store_xsec(false);
  std::vector<std::string> names{"Default"};
  for (int k = 0; k < pythia.info.nWeightGroups(); ++k)
    names.push_back(pythia.info.getGroupName(k));
  const auto info = std::make_shared<HepMC3::GenRunInfo>();
  info->set_weight_names(names);

  const int wanted = pythia.mode("Main:numberOfEvents");
  for (int made = 0, failed = 0; made < wanted;) {
    if (pythia.next()) {
      HepMC3::GenEvent event(info);
      converter.fill_next_event(pythia, &event);
      event.weights().assign(names.size(), pythia.info.weight());
      for (size_t k = 1; k < names.size(); ++k)
        event.weights()[k] *= pythia.info.getGroupWeight(k - 1);
      const auto section = std::make_shared<HepMC3::GenCrossSection>();
      event.set_cross_section(section);
      section->set_cross_section(pythia.info.sigmaGen() * 1e9, pythia.info.sigmaErr() * 1e9);
      rivet.analyze(event);
      ++made;
    } else if (++failed > wanted) {
      std::cerr << "Pythia fails on most events at these parameters\n";
      return 1;
    }
  }
  rivet.finalize();
  rivet.writeData(argv[2]);
}
